ecluse_module(audit USES base config db http journal keychain)
target_compile_definitions(ecluse_audit PRIVATE ECLUSE_VERSION="${PROJECT_VERSION}")
