# The `tenon` command. It sees only the public headers.
find_package(PkgConfig REQUIRED)
pkg_check_modules(popt REQUIRED IMPORTED_TARGET popt)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(tenon_cli ${sources})
set_target_properties(tenon_cli PROPERTIES OUTPUT_NAME tenon)
target_link_libraries(tenon_cli PRIVATE tenon PkgConfig::popt)

get_property(modules GLOBAL PROPERTY TENON_MODULES)
add_dependencies(tenon_cli ${modules})
