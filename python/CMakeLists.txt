# The launcher puts this copy of the hooks on PYTHONPATH.
file(GLOB_RECURSE hooks RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.py)
foreach(file ${hooks})
  add_custom_command(OUTPUT ${CUWHY_GUEST_DIR}/python/${file} DEPENDS ${file}
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/${file} ${CUWHY_GUEST_DIR}/python/${file})
endforeach()
list(TRANSFORM hooks PREPEND ${CUWHY_GUEST_DIR}/python/)
add_custom_target(python_hooks ALL DEPENDS ${hooks})
add_dependencies(cuwhy python_hooks)
