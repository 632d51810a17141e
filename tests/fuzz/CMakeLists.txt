add_executable(fuzz_test fuzz.cpp files.cpp text.cpp wire.cpp)
target_include_directories(fuzz_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(fuzz_test PRIVATE ECLUSE_SOURCE="${PROJECT_SOURCE_DIR}")
target_link_libraries(fuzz_test PRIVATE ecluse_dialects ecluse_injection ecluse_terminal ecluse_tools)
set_target_properties(fuzz_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME fuzz COMMAND fuzz_test)

if(NOT ECLUSE_LIBFUZZER)
  target_compile_options(fuzz_test PRIVATE -O0 "SHELL:-U _FORTIFY_SOURCE")
  target_link_libraries(fuzz_test PRIVATE ecluse_egress ecluse_scan ecluse_triage)
  return()
endif()

target_compile_definitions(fuzz_test PRIVATE ECLUSE_LIBFUZZER)
target_link_options(fuzz_test PRIVATE -fsanitize=fuzzer)
# The fuzzer is to explore the parsers, not the checks.
set_source_files_properties(fuzz.cpp files.cpp text.cpp wire.cpp PROPERTIES COMPILE_OPTIONS
                            "-fno-sanitize=fuzzer-no-link,undefined;-fno-profile-instr-generate;-fno-coverage-mapping")
# The modules of these would bring in nearly the whole program.
foreach(file egress/address egress/first_bytes egress/git_call egress/names http/message launch/document
             sandbox/git_config scan/binary scan/ignore triage/cvss triage/email triage/json_text
             triage/report triage/schema)
  target_sources(fuzz_test PRIVATE ${PROJECT_SOURCE_DIR}/src/${file}.cpp)
endforeach()
# valijson casts any double to an integer.
set_source_files_properties(${PROJECT_SOURCE_DIR}/src/triage/schema.cpp PROPERTIES COMPILE_OPTIONS
                            -fno-sanitize=float-cast-overflow)
target_include_directories(fuzz_test SYSTEM PRIVATE ${gmime_INCLUDE_DIRS})
