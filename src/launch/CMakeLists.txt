ecluse_module(launch
  USES approval audit base config db egress gateway guard http injection journal keychain models paths sandbox scan secrets terminal
  LINKS PkgConfig::tomlplusplus)

# Each profile follows a form feed and a line with its name.
file(GLOB profiles CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/data/agents/*.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${profiles})
set(literals "")
foreach(profile IN LISTS profiles)
  cmake_path(GET profile STEM name)
  file(READ ${profile} content)
  string(APPEND literals "\"\\f\" \"${name}\\n\" R\"profile(${content})profile\"\n")
endforeach()
file(CONFIGURE OUTPUT profiles.cpp @ONLY CONTENT [[
#include <string_view>
namespace ecluse::data {
std::string_view agent_profiles() { return @literals@; }
}
]])
target_sources(ecluse_launch PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/profiles.cpp)
