# ecluse_module(NAME [USES module...] [LINKS library...] [EXCLUDE file...])
#
# Makes the library ecluse_NAME from the current folder, and NAME_test from tests/NAME.
# USES lists the modules whose headers it may include; scripts/lint checks that.
function(ecluse_module name)
  cmake_parse_arguments(arg "" "" "USES;LINKS;EXCLUDE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  list(REMOVE_ITEM sources ${arg_EXCLUDE} "")
  list(TRANSFORM arg_USES PREPEND ecluse_)
  add_library(ecluse_${name} STATIC ${sources})
  target_include_directories(ecluse_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(ecluse_${name} PUBLIC ${arg_USES} ${arg_LINKS})

  file(GLOB_RECURSE tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${name}/*.cpp)
  if(BUILD_TESTING AND tests)
    add_executable(${name}_test ${tests})
    target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    # Optimising test bodies doubles their build time and finds nothing.
    target_compile_options(${name}_test PRIVATE -O0 "SHELL:-U _FORTIFY_SOURCE")
    target_link_libraries(${name}_test PRIVATE ecluse_${name} GTest::gtest_main)
    set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_test(NAME ${name} COMMAND ${name}_test)
  endif()
endfunction()

# ecluse_embed(MODULE SYMBOL FILE)
#
# Compiles FILE, relative to data/, into the module as `std::string_view ecluse::data::SYMBOL()`.
function(ecluse_embed module symbol file)
  cmake_path(ABSOLUTE_PATH file BASE_DIRECTORY ${PROJECT_SOURCE_DIR}/data NORMALIZE)
  # The assembler copies the bytes, which the compiler would take minutes to parse. ccache leaves
  # such a file alone.
  file(CONFIGURE OUTPUT ${symbol}.cpp @ONLY CONTENT [=[
#include <string_view>
asm(R"(.pushsection .rodata
.balign 64
ecluse_begin_@symbol@: .incbin "@file@"
ecluse_end_@symbol@: .byte 0
.popsection)");
extern "C" [[gnu::visibility("hidden")]] const char ecluse_begin_@symbol@[], ecluse_end_@symbol@[];
namespace ecluse::data {
std::string_view @symbol@() { return {ecluse_begin_@symbol@, ecluse_end_@symbol@}; }
}
]=])
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.cpp)
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS ${file})
  target_sources(ecluse_${module} PRIVATE ${source})
endfunction()
