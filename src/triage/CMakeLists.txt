pkg_check_modules(gmime REQUIRED gmime-3.0>=3.2)
find_path(VALIJSON_INCLUDE valijson/validator.hpp REQUIRED)
ecluse_module(triage USES base config dialects gateway guard http injection keychain launch mcp
                          models paths sandbox sarif secrets tools
              LINKS PkgConfig::re2 ${CMAKE_DL_LIBS})
# GMime is loaded on first use, so only its headers are needed here.
target_include_directories(ecluse_triage SYSTEM PRIVATE ${gmime_INCLUDE_DIRS} ${VALIJSON_INCLUDE})
# It checks a few small results, and optimising valijson takes far longer than that.
set_source_files_properties(schema.cpp PROPERTIES COMPILE_OPTIONS "-O0;-U_FORTIFY_SOURCE")

ecluse_embed(triage triage_canned triage/canned.json)
ecluse_embed(triage triage_github triage/github.yml)
ecluse_embed(triage triage_gitlab triage/gitlab.yml)
ecluse_embed(triage triage_prompt triage/prompt.md)
ecluse_embed(triage triage_sample triage/sample-report.md)
ecluse_embed(triage triage_sample_attachment triage/sample-request.txt)
ecluse_embed(triage triage_schema triage/schema.json)
ecluse_embed(triage triage_settings triage/settings.toml)

if(TARGET triage_test)
  target_compile_definitions(triage_test PRIVATE ECLUSE_SOURCE="${PROJECT_SOURCE_DIR}")
endif()
