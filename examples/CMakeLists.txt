add_executable(classify classify.c)
target_link_libraries(classify PRIVATE tenon)

# It reads pictures, and libtenon looks for that module only when it runs.
add_dependencies(classify tenon_image_module)

# A plug-in needs only the headers: the program that loads it supplies Tenon's functions.
add_library(quant MODULE operators/quant.c)
set_target_properties(quant PROPERTIES PREFIX "")
target_include_directories(quant PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(quant PRIVATE m)
