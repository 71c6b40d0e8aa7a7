// ranks [faulty]: an MPI program. If faulty, the odd ranks overflow, and the last is slow to end.
#include <mpi.h>
#include <unistd.h>

#include <cstdio>

__global__ void fill(int* share, int rank) {
  share[threadIdx.x] = rank;  // the access
}

int main(int argc, char** argv) {
  int rank = 0, size = 0, own = 0, sum = 0, *share = nullptr;
  const bool faulty = argc > 1;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  cudaMalloc(&share, 32 * sizeof(int));
  fill<<<1, faulty && rank % 2 == 1 ? 32 + rank : 32>>>(share, rank);
  cudaMemcpy(&own, share, sizeof own, cudaMemcpyDeviceToHost);
  cudaFree(share);
  MPI_Reduce(&own, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
  MPI_Finalize();
  if (faulty && rank == size - 1) sleep(2);
  if (rank == 0) puts(sum == size * (size - 1) / 2 ? "ok" : "wrong result");
}
