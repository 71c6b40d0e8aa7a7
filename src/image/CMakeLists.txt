cuwhy_library(image
  SOURCES contents.cpp cubin.cpp device_code.cpp elf.cpp embedded_ptx.cpp fatbin.cpp line_table.cpp loader.cpp memory.cpp
    module.cpp ptx_inside.cpp root.cpp
  USES cuwhy_support cuwhy_target ${CUWHY_LIB_lz4} ${CUWHY_LIB_zstd})

# Apart, since it needs the toolkit's headers.
cuwhy_library(jit_options SOURCES jit_options.cpp USES cuwhy_image cuda_headers)
