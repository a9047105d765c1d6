# Each test_*.c is a cmocka program; support*.c is shared by all of them.
find_path(CMOCKA_INCLUDE_DIR cmocka.h REQUIRED)
find_library(CMOCKA_LIBRARY cmocka REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

if(CMAKE_CROSSCOMPILING_EMULATOR)
  add_compile_definitions(TN_UNDER_QEMU)
endif()

function(tenon_use_cmocka target)
  target_include_directories(${target} SYSTEM PRIVATE ${CMOCKA_INCLUDE_DIR})
  target_link_libraries(${target} PRIVATE tenon_objects ${CMOCKA_LIBRARY})
endfunction()

file(GLOB support_sources CONFIGURE_DEPENDS support*.c)
if(support_sources)
  add_library(test_support OBJECT ${support_sources})
  tenon_use_cmocka(test_support)
  target_compile_definitions(test_support PRIVATE PROJECT_FOLDER="${PROJECT_SOURCE_DIR}")
  set(support test_support)
endif()

file(GLOB test_sources CONFIGURE_DEPENDS test_*.c)
if(NOT TARGET tenon_json_module)
  list(FILTER test_sources EXCLUDE REGEX "test_pictures[.]c$")
endif()
foreach(source ${test_sources})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  tenon_use_cmocka(${name})
  target_link_libraries(${name} PRIVATE ${support})
  add_test(NAME ${name} COMMAND ${name})
  # ThreadSanitizer would otherwise end a child that starts threads, as the pool does after fork.
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 ENVIRONMENT
                       "UBSAN_OPTIONS=print_stacktrace=1;TSAN_OPTIONS=halt_on_error=1:die_after_fork=0")
endforeach()

# A test that holds libtenon's objects looks for modules beside itself.
if(TARGET test_pictures)
  add_dependencies(test_pictures tenon_json_module)
  set_property(TARGET test_pictures PROPERTY RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
endif()
