# The modules that libtenon loads on first use (base/module.h), each with the libraries it needs.
find_package(PkgConfig REQUIRED)

function(tenon_add_module name)
  cmake_parse_arguments(PARSE_ARGV 1 module "" "" "SOURCES;PACKAGES")
  set(target tenon_${name}_module)
  pkg_check_modules(${target} REQUIRED IMPORTED_TARGET ${module_PACKAGES})
  add_library(${target} MODULE ${module_SOURCES})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME tenon-${name})
  target_include_directories(${target} PRIVATE .)
  target_compile_definitions(${target} PRIVATE TN_VERSION="${PROJECT_VERSION}")
  target_link_libraries(${target} PRIVATE tenon m PkgConfig::${target})
  set_property(GLOBAL APPEND PROPERTY TENON_MODULES ${target})
endfunction()

tenon_add_module(image
  SOURCES files/modules/image.c files/modules/bmp.c files/modules/exif.c files/modules/jpeg.c
          files/modules/jpeg2000.c files/modules/png.c files/modules/pnm.c files/modules/tiff.c
          files/modules/webp.c
  PACKAGES libjpeg libopenjp2 libpng libtiff-4>=4.5 libwebp)
tenon_add_module(text SOURCES ops/modules/text.c PACKAGES libpcre2-8 libutf8proc)
tenon_add_module(zip SOURCES files/modules/zip.c PACKAGES libzip)
tenon_add_module(chart SOURCES report/modules/chart.c PACKAGES cairo cairo-pdf cairo-png cairo-svg)
tenon_add_module(json SOURCES report/modules/json.c PACKAGES jansson>=2.11)
tenon_add_module(xlsx SOURCES report/modules/xlsx.c PACKAGES xlsxwriter)
