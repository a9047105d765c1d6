# libtenon. Tests link its objects directly, to reach what the library does not export.
find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS */*.c)
add_library(tenon_objects OBJECT ${sources})
target_include_directories(tenon_objects PUBLIC ${PROJECT_SOURCE_DIR}/include .)
target_compile_definitions(tenon_objects PRIVATE TN_VERSION="${PROJECT_VERSION}")
# A multiply and an add are fused only where the source says so: results must not depend on the
# compiler. Library code never reads errno after a math function.
target_compile_options(tenon_objects PRIVATE -ffp-contract=off -fno-math-errno)
target_link_libraries(tenon_objects PUBLIC m Threads::Threads ${CMAKE_DL_LIBS})

add_library(tenon SHARED)
target_link_libraries(tenon PRIVATE tenon_objects)
target_include_directories(tenon PUBLIC ${PROJECT_SOURCE_DIR}/include)

if(NOT TENON_ENGINE_ONLY)
  include(modules.cmake)
endif()
