cmake_minimum_required(VERSION 3.25)
project(cuwhy VERSION 0.1.0 LANGUAGES C CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# GCC 12 gives false -Wrestrict warnings inside std::string (its bug 105329).
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-restrict -ffunction-sections -fdata-sections)

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

foreach(part support report facts ptx image target plan gpu checker layer causes run inspect doctor explain cpu cudart cli)
  add_subdirectory(src/${part})
endforeach()
add_subdirectory(python)

option(CUWHY_TESTS "Build the tests" ON)
if(CUWHY_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
