find_package(CLI11 REQUIRED)
ecluse_module(cli
  USES
    approval
    audit
    base
    config
    console
    egress
    gateway
    guard
    inference
    injection
    journal
    keychain
    launch
    mcp
    models
    rehearsal
    sandbox
    sarif
    scan
    secrets
    terminal
    triage
  LINKS CLI11::CLI11
  EXCLUDE main.cpp)
target_compile_definitions(ecluse_cli PRIVATE ECLUSE_VERSION="${PROJECT_VERSION}")

add_executable(ecluse main.cpp)
target_link_libraries(ecluse PRIVATE ecluse_cli)
set_target_properties(ecluse PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The program itself describes its commands for the man page.
set(manual_template ${PROJECT_SOURCE_DIR}/packaging/ecluse.1.in)
set_target_properties(ecluse PROPERTIES LINK_DEPENDS ${manual_template})
add_custom_command(
  TARGET ecluse POST_BUILD
  BYPRODUCTS ${PROJECT_BINARY_DIR}/ecluse.1
  COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:ecluse> -DVERSION=${PROJECT_VERSION}
          -DTEMPLATE=${manual_template} -P ${PROJECT_SOURCE_DIR}/packaging/write_man_page.cmake
  VERBATIM)
