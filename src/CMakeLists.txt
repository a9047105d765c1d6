# libtenon. Tests link its objects directly, to reach what the library does not export.
find_package(Threads REQUIRED)

add_library(tenon_settings INTERFACE)
target_include_directories(tenon_settings INTERFACE ${PROJECT_SOURCE_DIR}/include .)
# A multiply and an add are fused only where the source says so: results must not depend on the
# compiler. Library code never reads errno after a math function.
target_compile_options(tenon_settings INTERFACE -ffp-contract=off -fno-math-errno)

# The vectorized kernels, compiled once for each instruction set of the target.
file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/vectorized/*.c)
function(add_kernels isa)
  add_library(kernels_${isa} STATIC ${kernel_sources})
  target_link_libraries(kernels_${isa} PRIVATE tenon_settings)
  target_compile_definitions(kernels_${isa} PRIVATE TN_ISA=${isa} TN_ISA_${isa})
  target_compile_options(kernels_${isa} PRIVATE ${ARGN})
  target_link_libraries(tenon_objects PUBLIC kernels_${isa})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS */*.c)
add_library(tenon_objects OBJECT ${sources})
target_compile_definitions(tenon_objects PRIVATE TN_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenon_objects PUBLIC tenon_settings m Threads::Threads ${CMAKE_DL_LIBS})

include(report/page/embed.cmake)
embed_page(${CMAKE_CURRENT_SOURCE_DIR}/report/page ${CMAKE_CURRENT_BINARY_DIR}/page_files.inc)
set_property(SOURCE report/page.c PROPERTY INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

add_kernels(plain)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  add_kernels(neon)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_kernels(avx2 -mavx2 -mfma -mf16c)
  if(TENON_EMULATE_AVX512)
    target_compile_definitions(tenon_settings INTERFACE TN_EMULATE_AVX512)
    add_kernels(avx512 -mavx2 -mfma -O1 -Wno-psabi -include ${PROJECT_SOURCE_DIR}/tests/c/emulate_avx512.h)
  else()
    add_kernels(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma)
  endif()
endif()

add_library(tenon SHARED)
target_link_libraries(tenon PRIVATE tenon_objects)
target_include_directories(tenon PUBLIC ${PROJECT_SOURCE_DIR}/include)

if(NOT TENON_ENGINE_ONLY)
  include(modules.cmake)
endif()
