# The language, warnings and sanitizers of every target.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wno-missing-field-initializers)
if(TENON_WERROR)
  add_compile_options(-Werror)
endif()

if(TENON_SANITIZE)
  # -O1 compiles instrumented kernels several times faster than -O3, and assertions stay on.
  set(CMAKE_C_FLAGS_RELEASE "-O1 -g1")
  # Without -fno-sanitize-recover, UBSan would print its finding and let the test pass.
  add_compile_options(-fsanitize=${TENON_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TENON_SANITIZE})
  if(TENON_SANITIZE MATCHES undefined)
    # GCC leaves this check out of "undefined".
    add_compile_options(-fsanitize=float-cast-overflow)
  endif()
endif()
