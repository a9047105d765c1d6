# What `cmake --install` and the wheel hold. Every search path is relative, so either can be moved.
include(GNUInstallDirs)

if(SKBUILD)
  # The package's folder holds everything, so `import tenon` works wherever it is put.
  set(library_folder tenon)
  set(command_folder tenon)
  set(command_to_library .)
  install(DIRECTORY include/tenon DESTINATION tenon/include)
else()
  set(library_folder ${CMAKE_INSTALL_LIBDIR})
  set(command_folder ${CMAKE_INSTALL_BINDIR})
  file(RELATIVE_PATH command_to_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  install(DIRECTORY include/tenon TYPE INCLUDE)
endif()

if(NOT SKBUILD)
  install(FILES NOTICE.md TYPE DOC)
endif()

get_property(modules GLOBAL PROPERTY TENON_MODULES)
set_property(TARGET ${modules} PROPERTY INSTALL_RPATH $ORIGIN)
install(TARGETS tenon ${modules} LIBRARY DESTINATION ${library_folder})

if(TARGET tenon_cli)
  set_property(TARGET tenon_cli PROPERTY INSTALL_RPATH $ORIGIN/${command_to_library})
  install(TARGETS tenon_cli RUNTIME DESTINATION ${command_folder})
endif()
