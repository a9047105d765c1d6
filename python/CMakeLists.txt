# The package `tenon`. In a build folder it is importable with PYTHONPATH=<folder>/python.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
set(package ${CMAKE_CURRENT_BINARY_DIR}/tenon)

file(GLOB native_sources CONFIGURE_DEPENDS native/*.c)
Python_add_library(tenon_python MODULE ${native_sources})
target_compile_definitions(tenon_python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(tenon_python PRIVATE tenon)
set_target_properties(tenon_python PROPERTIES OUTPUT_NAME _native SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN)

# Links, so that an edit needs no rebuild.
file(MAKE_DIRECTORY ${package})
file(GLOB package_files CONFIGURE_DEPENDS tenon/*.py tenon/*.pyi tenon/py.typed)
foreach(file ${package_files})
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${package}/include SYMBOLIC)

# The version is in the name so that the launcher cannot take another Python's older copy.
set(packaged_command tenon-${PROJECT_VERSION})
add_executable(tenon_launcher launcher.c)
target_compile_definitions(tenon_launcher PRIVATE PACKAGED_COMMAND="${packaged_command}")
set_property(TARGET tenon_launcher PROPERTY RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

if(SKBUILD)
  set_property(TARGET tenon_cli PROPERTY OUTPUT_NAME ${packaged_command})
  install(TARGETS tenon_python LIBRARY DESTINATION tenon)
  install(PROGRAMS $<TARGET_FILE:tenon_launcher> DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME tenon)
endif()
