cmake_minimum_required(VERSION 3.25)

find_program(CCACHE ccache)
if(CCACHE)
  # With a base folder, a second checkout shares the first one's cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${CMAKE_CURRENT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

set(CMAKE_BUILD_TYPE Release CACHE STRING "Release or Debug")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "The compiler's flags for a release")

project(ecluse VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "keeps secrets from AI coding agents, and lets the work get done")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
include(cmake/compiler.cmake)

option(BUILD_TESTING "Build the unit tests" OFF)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
# Headers alone, which most modules use.
find_path(EXPECTED_HEADERS tl/expected.hpp REQUIRED)
find_path(JSON_HEADERS nlohmann/json.hpp REQUIRED)
include_directories(SYSTEM ${EXPECTED_HEADERS} ${JSON_HEADERS})
if(BUILD_TESTING)
  enable_testing()
  find_package(GTest REQUIRED)
endif()
include(cmake/modules.cmake)

file(GLOB module_lists CONFIGURE_DEPENDS src/*/CMakeLists.txt)
foreach(module_list IN LISTS module_lists)
  cmake_path(GET module_list PARENT_PATH module_folder)
  add_subdirectory(${module_folder})
endforeach()
if(BUILD_TESTING)
  add_subdirectory(tests/fuzz)
endif()
include(cmake/install.cmake)
include(cmake/package.cmake)
