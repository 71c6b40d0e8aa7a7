add_executable(cuwhy
  check.cpp
  main.cpp
  manual.cpp
  output.cpp
  progress.cpp
  report.cpp
  run.cpp
  run_options.cpp
  setup_commands.cpp
)
target_compile_definitions(cuwhy PRIVATE CUWHY_VERSION="${PROJECT_VERSION}")
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_link_libraries(cuwhy PRIVATE
  cuwhy_doctor
  cuwhy_explain
  cuwhy_image
  cuwhy_ptx_validate
  cuwhy_report
  cuwhy_run
)
target_link_options(cuwhy PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
set_target_properties(cuwhy PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
