# The Debian package. What depends on the machine's own packages is in packaging/, and is worked
# out only when cpack runs, so that configuring needs no dpkg.
set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
# Naming the component leaves install_manifest.txt alone: it lists a real install, and root may own it.
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} ecluse ecluse /)
set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/packaging/debian_control.cmake)
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/packaging/debian_files.cmake)
set(CPACK_ECLUSE_COMPILER ${CMAKE_CXX_COMPILER})
include(CPack)
