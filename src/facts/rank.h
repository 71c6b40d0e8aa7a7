#pragma once

#include <cstdint>
#include <optional>

namespace cuwhy::facts {

struct Rank {
  uint32_t number = 0;
  bool has_peers = false;
};

// This process's place in a job of torchrun, MPI or Slurm, by its environment.
std::optional<Rank> own_rank();

}  // namespace cuwhy::facts
