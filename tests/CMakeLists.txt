# ctest runs the C tests. Those in python/ are run by pytest, against the folder in TENON_BUILD.
add_subdirectory(c)
