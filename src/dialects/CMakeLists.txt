find_package(ZLIB REQUIRED GLOBAL)
ecluse_module(dialects USES base LINKS ZLIB::ZLIB)
