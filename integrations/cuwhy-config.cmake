# find_package(cuwhy) gives:
#
#   cuwhy_add_test(NAME name COMMAND program [argument...] [WORKING_DIRECTORY folder] [OPTIONS option...])
#     Like add_test, but under `cuwhy run`. The JSON report goes to cuwhy-reports/ in the build folder.
#   CUWHY_OPTIONS     options for all such tests
#   cuwhy::cuwhy      the program
#   cuwhy::headers    for <cuwhy/pool.h>
if(NOT TARGET cuwhy::cuwhy)
  get_filename_component(_cuwhy_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_executable(cuwhy::cuwhy IMPORTED)
  set_target_properties(cuwhy::cuwhy PROPERTIES IMPORTED_LOCATION "${_cuwhy_prefix}/bin/cuwhy")
  add_library(cuwhy::headers INTERFACE IMPORTED)
  set_target_properties(cuwhy::headers PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${_cuwhy_prefix}/include")
  unset(_cuwhy_prefix)
endif()

function(cuwhy_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 ARG "" "NAME;WORKING_DIRECTORY" "COMMAND;OPTIONS")
  if(NOT DEFINED ARG_NAME OR NOT DEFINED ARG_COMMAND OR DEFINED ARG_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "cuwhy_add_test takes NAME and COMMAND, and optionally WORKING_DIRECTORY and OPTIONS")
  endif()
  list(GET ARG_COMMAND 0 program)
  if(TARGET "${program}")
    list(TRANSFORM ARG_COMMAND REPLACE "^.+$" "$<TARGET_FILE:${program}>" AT 0)
  endif()
  if(NOT ARG_WORKING_DIRECTORY)
    set(ARG_WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  endif()

  # Tests in different folders may share a name.
  string(MAKE_C_IDENTIFIER "${ARG_NAME}" stem)
  string(SHA1 hash "${CMAKE_CURRENT_BINARY_DIR}/${ARG_NAME}")
  string(SUBSTRING ${hash} 0 8 hash)
  set(reports "${CMAKE_BINARY_DIR}/cuwhy-reports")
  file(MAKE_DIRECTORY "${reports}")
  add_test(NAME "${ARG_NAME}" WORKING_DIRECTORY "${ARG_WORKING_DIRECTORY}"
    COMMAND cuwhy::cuwhy run --json "${reports}/${stem}-${hash}.json" ${CUWHY_OPTIONS} ${ARG_OPTIONS} -- ${ARG_COMMAND})
endfunction()
