cmake_minimum_required(VERSION 3.20)
project(tenon VERSION 0.1.0 LANGUAGES C)

# A newer compiler's new warning must not stop a user's build.
string(COMPARE EQUAL "$ENV{CI}" true in_ci)
option(TENON_WERROR "Treat warnings as errors" ${in_ci})
option(TENON_ENGINE_ONLY "Build libtenon without modules, command, examples or Python" OFF)
option(TENON_PYTHON "Build the Python package" ON)
option(TENON_TESTS "Build the C tests, which need cmocka" ON)
option(TENON_EMULATE_AVX512 "Compile the AVX-512 kernels over SIMDe, to test them anywhere" OFF)
set(TENON_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

include(cmake/compiler.cmake)

# One folder for all that is run or loaded: modules are found beside libtenon.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# First, so that a copied build uses its own library. CMake adds the absolute path after it, which
# serves where $ORIGIN cannot: in a chroot without /proc.
set(CMAKE_BUILD_RPATH $ORIGIN)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_subdirectory(src)
if(NOT TENON_ENGINE_ONLY)
  add_subdirectory(cli)
  add_subdirectory(examples)
  if(TENON_PYTHON)
    add_subdirectory(python)
  endif()
endif()
if(TENON_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(cmake/install.cmake)
