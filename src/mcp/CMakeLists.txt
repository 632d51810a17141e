ecluse_module(mcp USES approval base dialects guard http journal secrets)
target_compile_definitions(ecluse_mcp PRIVATE ECLUSE_VERSION="${PROJECT_VERSION}")
