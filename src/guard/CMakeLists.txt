ecluse_module(guard USES approval base config db dialects injection journal keychain paths secrets tools)
