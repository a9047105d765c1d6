add_executable(classify classify.c)
target_link_libraries(classify PRIVATE tenon)

# It reads pictures, and libtenon looks for that module only when it runs.
add_dependencies(classify tenon_image_module)
