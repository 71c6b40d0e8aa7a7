// The variables through which the launcher speaks to the libraries that it loads into a program.
#pragma once

namespace cuwhy::facts {

// The run's private folder, which holds the facts.
inline constexpr const char* run_folder_variable = "CUWHY_RUN";

// Set only on the CPU device: the GPU to imitate, as --gpu names it.
inline constexpr const char* imitated_gpu_variable = "CUWHY_GPU";

// The checks that are on, separated by commas.
inline constexpr const char* checks_variable = "CUWHY_CHECKS";

// Which launches are checked (facts/filter.h).
inline constexpr const char* filter_variable = "CUWHY_FILTER";

// Set by the pytest plugin: the number of the test that is running.
inline constexpr const char* test_variable = "CUWHY_TEST";

// What cuwhy adds to LD_PRELOAD.
inline constexpr const char* preload_variable = "CUWHY_PRELOAD";

inline constexpr const char* layer_file = "libcuda.so.1";
inline constexpr const char* cpu_driver_file = "libcuwhy-cpu.so";
inline constexpr const char* cpu_runtime_file = "libcudart.so.13";

// In the run's folder, the name under which the layer finds the driver beneath it.
inline constexpr const char* driver_link = "libcuwhy-driver.so";

}  // namespace cuwhy::facts
