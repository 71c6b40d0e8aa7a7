find_package(GTest REQUIRED)
add_custom_target(test_programs)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*/CMakeLists.txt)
foreach(list_file ${unit_tests})
  cmake_path(GET list_file PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
