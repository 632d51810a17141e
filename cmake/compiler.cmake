# Warnings and hardening, for every way of building.

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC 12 reports overlaps inside std::string that are not there (GCC bug 105651).
  add_compile_options(-Wno-restrict)
  # A new warning of a compiler that nobody has tried must not stop a user's build.
  if(CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\.")
    add_compile_options(-Werror)
  endif()
endif()

# Some distributions' compilers define _FORTIFY_SOURCE themselves, and it needs an optimised build.
add_compile_options(-fPIE -fstack-protector-strong -fstack-clash-protection -fcf-protection
                    "$<$<NOT:$<CONFIG:Debug>>:-U_FORTIFY_SOURCE;-D_FORTIFY_SOURCE=2>")
add_link_options(-pie LINKER:-z,relro,-z,now,-z,noexecstack,--as-needed)
