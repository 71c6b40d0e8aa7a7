// The findings of `cuwhy run`, then the causes that it names.
#include "explain/tables.h"

namespace cuwhy::explain {
namespace {

constexpr Kind kRows[] = {
    {"out-of-bounds", "a kernel reads or writes outside the array that its pointer came from",
     "cudaMalloc(&a, 1000 * sizeof(float));\n"
     "fill<<<4, 256>>>(a);  // 1,024 threads each write a[i]",
     "Pass the length and test it, `if (i < n) a[i] = 0;`, or allocate what the kernel touches."},
    {"misaligned-access", "an address is not a multiple of the size of the value that is read or written there",
     "float4 v = *(float4 *)(floats + 1);  // 4 bytes past a multiple of 16",
     "Keep offsets and pitches multiples of the access's size, or read the elements one at a time."},
    {"use-after-free", "device memory is used after it was freed",
     "cudaFree(a);\n"
     "scale<<<blocks, 256>>>(a);",
     "Free it after its last use, and set the pointer to null when you do."},
    {"invalid-pointer", "a pointer leads to no allocation at all",
     "float *a = nullptr;  // never given to cudaMalloc\n"
     "scale<<<blocks, 256>>>(a);",
     "Allocate it first and check cudaMalloc's status. Pass `&a` to cudaMalloc, and `a` to the kernel."},
    {"host-pointer-on-device", "a kernel, yours or a library's, uses ordinary host memory",
     "std::vector<float> v(n);\n"
     "scale<<<blocks, 256>>>(v.data());",
     "Copy the data into memory from cudaMalloc, or allocate it with cudaMallocManaged. Pointers inside a struct must "
     "be device pointers too."},
    {"device-pointer-on-host", "host code reads or writes device memory directly",
     "cudaMalloc(&sum, sizeof(float));\n"
     "printf(\"%f\\n\", *sum);",
     "Fetch the value with cudaMemcpy(..., cudaMemcpyDeviceToHost), or use managed memory and synchronize first."},
    {"invalid-free",
     "what is freed was freed before, is not the start of an allocation, or came from another allocator",
     "Buffer copy = original;  // both destructors call cudaFree on one pointer",
     "Give each allocation one owner. Pair cudaMalloc with cudaFree, and cudaMallocHost with cudaFreeHost."},
    {"leak", "device memory is still allocated when the program ends (a warning)",
     "for (auto &frame : frames) { cudaMalloc(&scratch, bytes); blur(frame, scratch); }",
     "Free it, or allocate once outside the loop. A std::unique_ptr whose deleter calls cudaFree covers every path."},
    {"uninitialized-read", "memory is read that nothing has written",
     "cudaMalloc(&total, sizeof(int));\n"
     "count<<<blocks, 256>>>(total);  // atomicAdd(total, 1)",
     "cudaMalloc does not clear memory, and shared memory starts undefined: use cudaMemset, or write before reading."},
    {"uninitialized-value", "a variable that was never set is stored or used",
     "float sum;\n"
     "for (int k = 0; k < n; k++) sum += a[k];",
     "Give it a first value on every path: `float sum = 0;`."},
    {"argument-mismatch", "an argument differs from the kernel's parameter in type, size or layout",
     "# __global__ void scale(float *a)\n"
     "scale(drv.InOut(np.ones(n)), block=(n, 1, 1))  # np.ones gives float64",
     "Convert it to what the kernel declares: `a.astype(np.float32)`, `np.int32(n)`, `np.ascontiguousarray(a)`. Pass "
     "scalars bare, not as arrays."},
    {"invalid-launch", "the GPU cannot take this grid, block or amount of shared memory, so the kernel never runs",
     "blur<<<grid, dim3(64, 32)>>>(image);  // 2,048 threads a block",
     "A block has at most 1,024 threads, a grid at most 65,535 blocks in y and z, and no size may be 0. Call "
     "cudaGetLastError() after each launch."},
    {"incomplete-coverage", "the grid is too small for the array, so part of it is never computed",
     "scale<<<n / 256, 256>>>(a, n);  // n = 1000 gives 768 threads",
     "Round up, `(n + 255) / 256`, in each dimension, and keep the test `i < n` in the kernel."},
    {"invalid-copy", "a copy or a fill has the wrong direction, or does not fit its source or destination",
     "cudaMemcpy(host, device, bytes, cudaMemcpyHostToDevice);",
     "The destination comes first. cudaMemcpyDefault works the direction out. Sizes and pitches are in bytes, except "
     "the extent of a CUDA array."},
    {"invalid-texture", "a texture or surface is made or used in a way that does not fit its data",
     "description.filterMode = cudaFilterModeLinear;   // on an array of int\n"
     "description.readMode = cudaReadModeElementType;",
     "Match the format, the dimensions and the read mode to the array. Linear filtering needs floats or "
     "cudaReadModeNormalizedFloat."},
    {"api-error", "a CUDA call failed, and the program went on as if it had not",
     "cudaMalloc(&a, 1ull << 40);  // cudaErrorMemoryAllocation\n"
     "fill<<<blocks, 256>>>(a);",
     "Check the status of every call. `cuwhy explain FUNCTION STATUS` says why it failed."},
    {"data-race", "two threads touch one place, at least one writes, and nothing orders them",
     "tile[threadIdx.x] = in[i];\n"
     "out[i] = tile[threadIdx.x + 1];  // the neighbour may not have written yet",
     "Put __syncthreads() between the write and the read. Where many threads update one value, use an atomic such as "
     "atomicAdd."},
    {"barrier-divergence", "only some of a block's threads reach a barrier",
     "if (threadIdx.x < half) { sums[threadIdx.x] += sums[threadIdx.x + half]; __syncthreads(); }",
     "Move __syncthreads() out of any branch or loop whose condition differs within the block."},
    {"warp-mask", "the mask of a warp-wide operation does not match the threads that call it",
     "v += __shfl_down_sync(0xffff, v, 1);  // called by all 32 lanes",
     "Name every calling lane and no other: 0xffffffff for a whole warp, or the result of __ballot_sync taken before "
     "the branch."},
    {"stream-race", "the host or another stream uses memory while a stream may still be working on it",
     "cudaMemcpyAsync(pinned, device, bytes, cudaMemcpyDeviceToHost, stream);\n"
     "print(pinned[0]);",
     "Wait first, with cudaStreamSynchronize on the host or cudaStreamWaitEvent between streams."},
    {"deadlock", "a kernel, or a wait for the GPU, does not end",
     "while (*flag == 0) {}  // set by a thread that is waiting for this one",
     "Do not wait for a thread that is stopped at a barrier, or for a block that may not have started. Split the "
     "kernel in two, or use a cooperative launch."},
    {"no-kernel-image", "a program or library carries no code that this GPU can run",
     "nvcc -arch=sm_120 app.cu  # then run on an H100, which is sm_90",
     "Build with `-gencode arch=compute_90,code=sm_90` for that GPU, or install a build of the library that has it. On "
     "a Jetson, use JetPack's libraries. `cuwhy inspect` shows what a file carries."},
    {"jit-stall",
     "there is only PTX for this GPU, and the driver takes so long to compile it that the program seems to hang (a "
     "warning)",
     "cudnnCreate(&handle);  // a cuDNN from before this GPU: minutes of silence",
     "Use a build with machine code for the GPU. Failing that, let it finish once and keep the cache: set "
     "CUDA_CACHE_MAXSIZE=4294967296 and a lasting CUDA_CACHE_PATH."},
    {"invalid-ptx", "the driver refuses the PTX that it is given",
     "cuModuleLoadData(&module, text);  // CUDA_ERROR_INVALID_PTX",
     "`cuwhy check FILE.ptx` lists every mistake in it, with its line."},
    {"size-in-elements", "a count of elements is given where bytes are meant", "cudaMalloc(&floats, n);",
     "Multiply by the element's size: `n * sizeof *floats`."},
    {"missing-guard", "the grid is rounded up, and the extra threads are not stopped",
     "int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
     "out[i] = in[i];",
     "Add `if (i >= n) return;`."},
    {"wrong-guard", "the test that should stop the extra threads uses the wrong bound",
     "if (x < height && y < width) out[y * width + x] = 0;",
     "Test each index against its own extent: `x < width && y < height`."},
    {"store-outside-guard", "the computation is guarded, but the store after it is not",
     "if (i < n) value = in[i];\n"
     "out[i] = value;",
     "Move the store inside the test, or return early."},
    {"width-as-pitch", "a row's width is used where the distance between rows is meant",
     "cudaMallocPitch(&image, &pitch, width * sizeof(float), height);\n"
     "float v = image[y * width + x];",
     "Step by the pitch, which is in bytes: `((float *)((char *)image + y * pitch))[x]`."},
    {"index-overflow", "an index is computed in 32 bits, and wraps around",
     "int i = row * columns + column;  // past 2,147,483,647",
     "Widen before multiplying: `size_t i = (size_t)row * columns + column;`."},
    {"off-by-one", "an access lies one element past an end of the array", "if (i <= n) out[i] = in[i - 1] + in[i + 1];",
     "Use `<`, and leave out or clamp the first and last element where neighbours are read."},
    {"no-dynamic-shared", "a kernel uses `extern __shared__` memory, and its launch asks for none",
     "reduce<<<blocks, 256>>>(in, out);",
     "Give its size in bytes as the third value: `<<<blocks, 256, 256 * sizeof(float)>>>`."},
    {"empty-kernel", "the compiler removed a kernel's work, because nothing that it computes is kept",
     "__global__ void sample(float out) { out = tex3D<float>(volume, x, y, z); }",
     "Store the results through a pointer to device memory, and copy them back."},
};

}  // namespace

std::span<const Kind> kinds_of_run() { return kRows; }

}  // namespace cuwhy::explain
