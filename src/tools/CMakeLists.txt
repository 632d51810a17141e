pkg_check_modules(re2 REQUIRED IMPORTED_TARGET GLOBAL re2)
ecluse_module(tools USES base paths LINKS PkgConfig::re2)
