ecluse_module(console
  USES approval base config egress http injection journal keychain models sandbox scan secrets)

# The web app is served as it is written, so building needs no Node.
file(GLOB assets CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/web/app ${PROJECT_SOURCE_DIR}/web/app/*.*)
set(declarations "")
set(rows "")
foreach(asset IN LISTS assets)
  string(MAKE_C_IDENTIFIER web_${asset} symbol)
  ecluse_embed(console ${symbol} ${PROJECT_SOURCE_DIR}/web/app/${asset})
  string(APPEND declarations "std::string_view ${symbol}();\n")
  string(APPEND rows "  if (name == \"${asset}\") return ${symbol}();\n")
endforeach()
file(CONFIGURE OUTPUT web_asset.cpp @ONLY CONTENT [=[
#include <string_view>
namespace ecluse::data {
@declarations@
std::string_view web_asset(std::string_view name) {
@rows@  return {};
}
}
]=])
target_sources(ecluse_console PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/web_asset.cpp)
