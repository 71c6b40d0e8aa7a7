# What `cmake --install` puts under its prefix, and so what the packages hold. The tree can be moved as a whole.
include(CMakePackageConfigHelpers)
set(made ${PROJECT_BINARY_DIR}/share)
set(docs share/doc/cuwhy)

install(TARGETS cuwhy DESTINATION bin)
install(DIRECTORY ${CUWHY_GUEST_DIR}/python DESTINATION lib/cuwhy PATTERN __pycache__ EXCLUDE)
install(DIRECTORY include/ DESTINATION include)
install(FILES README.md CHANGELOG.md packages/NOTICE.md DESTINATION ${docs})
install(DIRECTORY docs examples DESTINATION ${docs})

write_basic_package_version_file(${made}/cuwhy-config-version.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES integrations/cuwhy-config.cmake ${made}/cuwhy-config-version.cmake DESTINATION lib/cmake/cuwhy)

# pytest finds the plugin through this metadata. The wheel moves both to its top.
file(CONFIGURE OUTPUT ${made}/entry_points.txt CONTENT "[pytest11]\npytest_cuwhy = pytest_cuwhy\n")
file(CONFIGURE OUTPUT ${made}/METADATA CONTENT
  "Metadata-Version: 2.1\nName: cuwhy\nVersion: @PROJECT_VERSION@\nSummary: @PROJECT_DESCRIPTION@\n")
install(FILES integrations/pytest_cuwhy.py DESTINATION lib/python3/dist-packages)
install(FILES ${made}/entry_points.txt ${made}/METADATA
  DESTINATION lib/python3/dist-packages/cuwhy-${PROJECT_VERSION}.dist-info)

# cuwhy_prints(FILE ARGUMENTS...): installs as share/FILE what the program prints.
function(cuwhy_prints file)
  cmake_path(GET file PARENT_PATH folder)
  file(MAKE_DIRECTORY ${made}/${folder})
  add_custom_command(OUTPUT ${made}/${file} COMMAND cuwhy ${ARGN} > ${made}/${file} DEPENDS cuwhy VERBATIM)
  target_sources(printed PRIVATE ${made}/${file})
  install(FILES ${made}/${file} DESTINATION share/${folder})
endfunction()
add_custom_target(printed ALL)
cuwhy_prints(man/man1/cuwhy.1 manual)
cuwhy_prints(bash-completion/completions/cuwhy completion bash)
cuwhy_prints(zsh/vendor-completions/_cuwhy completion zsh)
cuwhy_prints(fish/vendor_completions.d/cuwhy.fish completion fish)

# The notices of what is linked in, from the Debian packages that it came from. packages/NOTICE.md lists them.
foreach(package libbz2-dev libdw-dev libelf-dev liblz4-dev liblzma-dev libzstd-dev zlib1g-dev)
  install(FILES ${CUWHY_ROOT}/usr/share/doc/${package}/copyright DESTINATION ${docs}/notices RENAME ${package} OPTIONAL)
endforeach()
foreach(package gcc libcli11-dev libexpected-dev libfmt-dev libxxhash-dev nlohmann-json3-dev robin-map-dev)
  file(REAL_PATH /usr/share/doc/${package}/copyright notice)
  install(FILES ${notice} DESTINATION ${docs}/notices RENAME ${package} OPTIONAL)
endforeach()
foreach(license CC0-1.0 GPL-3 LGPL-3)
  install(FILES /usr/share/common-licenses/${license} DESTINATION ${docs}/notices OPTIONAL)
endforeach()
