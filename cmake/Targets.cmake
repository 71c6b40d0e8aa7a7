# Where the launcher finds the libraries that it loads into a program, relative to itself.
set(CUWHY_GUEST_DIR ${PROJECT_BINARY_DIR}/lib/cuwhy)

# cuwhy_library(NAME SOURCES ... [USES ...]): a part of the product, as the static library cuwhy_NAME.
function(cuwhy_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES" ${ARGN})
  add_library(cuwhy_${name} STATIC ${ARG_SOURCES})
  target_include_directories(cuwhy_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_BINARY_DIR}/src)
  target_link_libraries(cuwhy_${name} PUBLIC ${ARG_USES})
endfunction()

# cuwhy_guest_library(NAME FILE file-name EXPORTS version-script SOURCES ... [USES ...]): a library that is loaded into
# the user's program. It keeps its C++ runtime to itself, and calls its own functions even where another exports the name.
function(cuwhy_guest_library name)
  cmake_parse_arguments(ARG "" "FILE;EXPORTS" "SOURCES;USES" ${ARGN})
  add_library(cuwhy_${name} SHARED ${ARG_SOURCES})
  target_link_libraries(cuwhy_${name} PRIVATE ${ARG_USES})
  cmake_path(ABSOLUTE_PATH ARG_EXPORTS)
  set_target_properties(cuwhy_${name} PROPERTIES
    PREFIX "" SUFFIX "" OUTPUT_NAME ${ARG_FILE} LIBRARY_OUTPUT_DIRECTORY ${CUWHY_GUEST_DIR} LINK_DEPENDS ${ARG_EXPORTS}
    SKIP_BUILD_RPATH ON)
  target_link_options(cuwhy_${name} PRIVATE -static-libstdc++ -static-libgcc
    LINKER:--exclude-libs,ALL LINKER:--gc-sections LINKER:-Bsymbolic LINKER:-z,nodelete
    LINKER:--version-script=${ARG_EXPORTS})
  install(TARGETS cuwhy_${name} DESTINATION lib/cuwhy)
endfunction()

# cuwhy_unit_test(NAME SOURCES ... USES ...): a GoogleTest program. CUWHY_TEST_DATA is the folder of its CMakeLists.txt.
function(cuwhy_unit_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES" ${ARGN})
  add_executable(${name}_test EXCLUDE_FROM_ALL ${ARG_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${ARG_USES} GTest::gmock GTest::gtest_main)
  target_compile_options(${name}_test PRIVATE -O0)
  target_compile_definitions(${name}_test PRIVATE CUWHY_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}")
  add_dependencies(test_programs ${name}_test)
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()
