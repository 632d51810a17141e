# Brings the staged files into the shape that Debian's policy asks for. cpack runs this.
set(share ${CPACK_TEMPORARY_INSTALL_DIRECTORY}/usr/share)
set(doc ${share}/doc/ecluse)

file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)

file(READ ${doc}/NOTICE notice)
file(REMOVE ${doc}/LICENSE)
file(WRITE ${doc}/copyright "${notice}
On Debian, the Apache License is in /usr/share/common-licenses/Apache-2.0. The
libraries' own notices and licences are in /usr/share/doc/ecluse/third-party.
")

# Those of NOTICE whose licences ask for it, as they stand in the versions that were built in.
file(MAKE_DIRECTORY ${doc}/third-party)
foreach(package libcli11-dev libfmt-dev libicu-dev libmd-dev libre2-dev libtomlplusplus-dev libutf8proc-dev
                libvalijson-dev libvectorscan-dev nlohmann-json3-dev)
  file(COPY_FILE /usr/share/doc/${package}/copyright ${doc}/third-party/${package})
endforeach()

string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC)
file(WRITE ${doc}/changelog "ecluse (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium

  * See CHANGELOG.md, beside this file.

 -- ${CPACK_DEBIAN_PACKAGE_MAINTAINER}  ${date}
")
execute_process(COMMAND gzip --best --no-name ${doc}/changelog ${share}/man/man1/ecluse.1 COMMAND_ERROR_IS_FATAL ANY)

# Whatever the umask is.
execute_process(COMMAND chmod --recursive u=rwX,go=rX ${CPACK_TEMPORARY_INSTALL_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
