pkg_check_modules(icu REQUIRED IMPORTED_TARGET icu-i18n icu-uc)
pkg_check_modules(signal_toml REQUIRED IMPORTED_TARGET tomlplusplus)

# ICU's normal forms and the signals become tables at build time, so that starting costs nothing.
add_executable(compile_characters compiler/compile_characters.cpp)
target_link_libraries(compile_characters PRIVATE ecluse_base PkgConfig::icu)
add_custom_command(
  OUTPUT character_tables.cpp
  COMMAND compile_characters character_tables.cpp
  DEPENDS compile_characters)

# The signals' words are read by the same code as the text in which they are sought.
add_library(injection_words OBJECT signals/escapes.cpp signals/plain_words.cpp signals/words.cpp
                                   ${CMAKE_CURRENT_BINARY_DIR}/character_tables.cpp)
target_link_libraries(injection_words PUBLIC ecluse_secrets)

add_executable(compile_signals compiler/compile_signals.cpp compiler/patterns.cpp)
target_compile_options(compile_signals PRIVATE -O0 -U_FORTIFY_SOURCE)
target_link_libraries(compile_signals PRIVATE injection_words PkgConfig::signal_toml)
file(GLOB signal_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/data/injection/*.toml)
add_custom_command(
  OUTPUT signal_tables.cpp signal_examples.cpp
  COMMAND compile_signals signal_tables.cpp signal_examples.cpp ${signal_files}
  DEPENDS compile_signals ${signal_files})

ecluse_module(injection USES base inference paths secrets
              EXCLUDE compiler/compile_characters.cpp compiler/compile_signals.cpp compiler/patterns.cpp
                      compiler/print_language.cpp
                      signals/escapes.cpp signals/plain_words.cpp signals/words.cpp)
target_sources(ecluse_injection PRIVATE $<TARGET_OBJECTS:injection_words>
                                        ${CMAKE_CURRENT_BINARY_DIR}/signal_tables.cpp
                                        ${CMAKE_CURRENT_BINARY_DIR}/signal_examples.cpp)
set_source_files_properties(signals/phrases.cpp signals/plain_words.cpp signals/words.cpp
                            PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

add_executable(print_language EXCLUDE_FROM_ALL compiler/print_language.cpp)
target_link_libraries(print_language PRIVATE ecluse_injection)

ecluse_embed(injection classifier_config classifier/config.json)
ecluse_embed(injection classifier_weights classifier/model.safetensors)
ecluse_embed(injection classifier_tokenizer classifier/tokenizer.json)
