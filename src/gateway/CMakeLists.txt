ecluse_module(gateway USES approval base config dialects guard http secrets)
