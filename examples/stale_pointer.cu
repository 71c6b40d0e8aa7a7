// A buffer is grown, but the struct on the device still points to the old one.
#include <cstdio>

struct Queue {
  int* items;
  int length;
};

__global__ void push(Queue* queue) { queue->items[atomicAdd(&queue->length, 1)] = threadIdx.x; }

int main() {
  Queue queue = {}, *on_device;
  cudaMalloc(&queue.items, 32 * sizeof(int));
  cudaMalloc(&on_device, sizeof queue);
  cudaMemcpy(on_device, &queue, sizeof queue, cudaMemcpyHostToDevice);

  cudaFree(queue.items);
  cudaMalloc(&queue.items, 64 * sizeof(int));
  push<<<1, 24>>>(on_device);

  cudaFree(queue.items);
  cudaMemcpy(&queue, on_device, sizeof queue, cudaMemcpyDeviceToHost);
  printf("%d items\n", queue.length);
  cudaFree(on_device);
}
