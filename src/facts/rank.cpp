#include "facts/rank.h"

#include <array>
#include <charconv>
#include <cstdlib>
#include <cstring>

namespace cuwhy::facts {
namespace {

struct Launcher {
  const char *rank, *size;
  bool needs_size = false;
};

// Innermost first: srun may start mpirun, and that torchrun. Slurm also gives a rank to the batch script.
constexpr std::array launchers = {
    Launcher{"RANK", "WORLD_SIZE"}, Launcher{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    Launcher{"PMI_RANK", "PMI_SIZE"}, Launcher{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", true}};

std::optional<uint32_t> number_in(const char* variable) {
  const char* text = getenv(variable);
  uint32_t number = 0;
  if (!text || std::from_chars(text, text + strlen(text), number).ec != std::errc()) return std::nullopt;
  return number;
}

}  // namespace

std::optional<Rank> own_rank() {
  for (const Launcher& launcher : launchers) {
    const std::optional<uint32_t> rank = number_in(launcher.rank), size = number_in(launcher.size);
    if (rank && (size || !launcher.needs_size)) return Rank{*rank, size > 1};
  }
  return std::nullopt;
}

}  // namespace cuwhy::facts
