# The package's control fields. cpack reads this each time that it runs.

# Appends to `list` the package that holds each library here, at this minor version or later. Names
# differ from one release to the next, as libssl3 and libssl3t64 do.
function(append_packages_of list)
  foreach(library IN LISTS ARGN)
    execute_process(COMMAND ${CPACK_ECLUSE_COMPILER} -print-file-name=lib${library}.so
                    OUTPUT_VARIABLE link OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    file(REAL_PATH ${link} file)
    # dpkg may know a file of /usr/lib as one of /lib.
    string(REGEX REPLACE "^/usr/" "*/" pattern ${file})
    execute_process(COMMAND dpkg-query --search ${pattern} OUTPUT_VARIABLE owner COMMAND_ERROR_IS_FATAL ANY)
    string(REGEX REPLACE ": .*" "" owner ${owner})
    execute_process(COMMAND dpkg-query --show [[--showformat=${Package} (>= ${source:Upstream-Version})]] ${owner}
                    OUTPUT_VARIABLE package COMMAND_ERROR_IS_FATAL ANY)
    string(REGEX REPLACE [[(>= [0-9]+\.[0-9]+).*]] [[\1)]] package ${package})
    list(APPEND ${list} ${package})
  endforeach()
  list(JOIN ${list} ", " ${list})
  set(${list} ${${list}} PARENT_SCOPE)
endfunction()

# dpkg-shlibdeps finds the libraries that are linked, but not those that are loaded on first use.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS bubblewrap ca-certificates)
append_packages_of(CPACK_DEBIAN_PACKAGE_DEPENDS curl dnnl ssl)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS git)
append_packages_of(CPACK_DEBIAN_PACKAGE_RECOMMENDS gmime-3.0 secret-1)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, gnome-keyring, openssh-client, xdg-utils")

set(CPACK_DEBIAN_PACKAGE_MAINTAINER "ecluse maintainers <maintainers@ecluse.invalid>")
if(DEFINED ENV{DEBFULLNAME} AND DEFINED ENV{DEBEMAIL})
  set(CPACK_DEBIAN_PACKAGE_MAINTAINER "$ENV{DEBFULLNAME} <$ENV{DEBEMAIL}>")
endif()
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
if(NOT CPACK_DEBIAN_COMPRESSION_TYPE)
  set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
endif()
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION [[
ecluse runs a coding agent in a sandbox, and stands between it and its model
provider. It masks secrets on their way out, restores them where they belong,
marks prompt injections on their way in, and lets the agent reach only the
hosts that are allowed. All inspection happens on the local machine.

It also scans repositories for secrets and injections, gates commits, and
triages vulnerability reports.]])
