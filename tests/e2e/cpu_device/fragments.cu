// wmma, whose layouts are opaque: only whole products can be compared.
#include <cuda_bf16.h>
#include <mma.h>

#include "expect.cuh"

namespace wmma = nvcuda::wmma;

template <int m, int n, int k, class Precision, class Factor, class Sum>
__global__ void multiply(const Factor* a, const Factor* b, Sum* c) {
  wmma::fragment<wmma::matrix_a, m, n, k, Precision, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, m, n, k, Precision, wmma::col_major> right;
  wmma::fragment<wmma::accumulator, m, n, k, Sum> sum;
  wmma::load_matrix_sync(left, a, k);
  wmma::load_matrix_sync(right, b, k);
  wmma::load_matrix_sync(sum, c, m, wmma::mem_col_major);
  wmma::mma_sync(sum, left, right, sum);
  wmma::store_matrix_sync(c, sum, m, wmma::mem_col_major);
}

template <int m, int n, int k, class Factor, class Sum, class Precision = Factor>
bool multiplies() {
  const auto value = [](int index) { return index * 7 % 11 - 5; };
  Managed<Factor> a(m * k), b(n * k);
  Managed<Sum> c(m * n);
  for (int i = 0; i < m * k; ++i) a[i] = value(i);
  for (int i = 0; i < n * k; ++i) b[i] = value(i / 2);
  for (int i = 0; i < m * n; ++i) c[i] = i;
  multiply<m, n, k, Precision><<<1, 32>>>(a.data, b.data, c.data);
  for (int i = 0; i < m * n; ++i) {
    int expected = i;
    for (int j = 0; j < k; ++j) expected += value(i % m * k + j) * value((i / m * k + j) / 2);
    if (static_cast<int>(c.at(i)) != expected) return false;
  }
  return true;
}

int main() {
  EXPECT(multiplies<16, 16, 16, half, float>());
  EXPECT(multiplies<32, 8, 16, half, half>());
  EXPECT(multiplies<8, 32, 16, half, float>());
  EXPECT(multiplies<16, 16, 16, __nv_bfloat16, float>());
  EXPECT(multiplies<8, 32, 16, signed char, int>());
  EXPECT(multiplies<16, 16, 8, float, float, wmma::precision::tf32>());
  EXPECT(multiplies<8, 8, 4, double, double>());
  return verdict();
}
