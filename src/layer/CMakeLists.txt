# The layer depends on the driver under a name of ours, which the launcher links to NVIDIA's or to the CPU device. So
# dlsym finds there whatever the layer does not define. This empty library only gives the linker that name.
file(CONFIGURE OUTPUT empty.c CONTENT "")
add_library(cuwhy-driver SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.c)

cuwhy_guest_library(layer FILE libcuda.so.1 EXPORTS exports.map
  SOURCES
    compiler_hooks.cpp
    copy_hooks.cpp
    detour.cpp
    exec_hooks.cpp
    graph_hooks.cpp
    heap_hooks.cpp
    launch_hooks.cpp
    lifetime_hooks.cpp
    machine_code_${CMAKE_SYSTEM_PROCESSOR}.cpp
    memory_hooks.cpp
    module_hooks.cpp
    proc_address.cpp
    python_exports.cpp
    runtime_copies.cpp
    runtime_observer.cpp
    runtime_patcher.cpp
    runtime_textures.cpp
    stream_hooks.cpp
    test_exports.cpp
    texture_hooks.cpp
    torch_pool.cpp
  USES cuwhy_checker -Wl,--push-state,--no-as-needed cuwhy-driver -Wl,--pop-state)
target_link_options(cuwhy_layer PRIVATE "LINKER:--disable-new-dtags,-rpath,$ORIGIN")
# A program may bring an allocator of its own, and then the layer must use that one too.
foreach(function malloc calloc realloc aligned_alloc posix_memalign free)
  target_link_options(cuwhy_layer PRIVATE LINKER:--export-dynamic-symbol=${function})
endforeach()
