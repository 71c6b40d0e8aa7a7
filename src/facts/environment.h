// The variables through which the launcher speaks to the libraries that it loads into a program.
#pragma once

namespace cuwhy::facts {

// The run's private folder, which holds the facts.
inline constexpr const char* run_folder_variable = "CUWHY_RUN";

// Set only on the CPU device: the GPU to imitate, as --gpu names it.
inline constexpr const char* imitated_gpu_variable = "CUWHY_GPU";

// The checks that are on, separated by commas.
inline constexpr const char* checks_variable = "CUWHY_CHECKS";

}  // namespace cuwhy::facts
