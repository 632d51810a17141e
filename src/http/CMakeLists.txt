find_package(Boost 1.81 CONFIG REQUIRED)
find_package(ZLIB REQUIRED GLOBAL)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET GLOBAL libzstd)
pkg_check_modules(curl REQUIRED libcurl>=7.87)
find_package(OpenSSL 3 REQUIRED)
ecluse_module(http USES base LINKS ZLIB::ZLIB PkgConfig::zstd ${CMAKE_DL_LIBS})
target_link_libraries(ecluse_http PRIVATE Boost::headers)
# libcurl and OpenSSL are loaded on first use, so only their headers are needed here.
target_include_directories(ecluse_http SYSTEM PRIVATE ${curl_INCLUDE_DIRS} ${OPENSSL_INCLUDE_DIR})

if(TARGET http_test)
  target_link_libraries(http_test PRIVATE OpenSSL::SSL)
endif()
