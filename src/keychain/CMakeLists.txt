pkg_check_modules(secret REQUIRED libsecret-1)
ecluse_module(keychain USES base LINKS ${CMAKE_DL_LIBS})
# libsecret is loaded on first use, so only its headers are needed here.
target_include_directories(ecluse_keychain SYSTEM PRIVATE ${secret_INCLUDE_DIRS})
