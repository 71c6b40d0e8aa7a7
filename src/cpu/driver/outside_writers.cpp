// Whether anything but the running kernels could still write memory that they poll.
#include <fmt/core.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <sstream>

#include "cpu/driver/memory.h"
#include "support/files.h"

namespace cuwhy::cpu {
namespace {

// Only another thread of this process can end a wait on a private futex that has no time limit. A join is no different.
bool sleeps_until_woken(const std::string& system_call) {
  long number = -1;
  uint64_t address = 0, operation = 0, value = 0, timeout = 1;
  std::istringstream(system_call) >> number >> std::hex >> address >> operation >> value >> timeout;
  const bool is_join = value != 0 && std::filesystem::exists(fmt::format("/proc/self/task/{}", value));
  return number == SYS_futex && timeout == 0 && ((operation & FUTEX_PRIVATE_FLAG) != 0 || is_join);
}

// How often each of the program's and the streams' threads has run; nothing if one of them is not asleep for good.
std::optional<std::string> sleepers(std::span<const pid_t> left_out) {
  std::string runs;
  std::error_code error;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", error)) {
    const auto read = [&](const char* name) { return read_file(task.path() / name).value_or(""); };
    if (std::ranges::count(left_out, std::stoi(task.path().filename())) != 0 || read("comm") == "cuwhy-checker\n")
      continue;
    if (!sleeps_until_woken(read("syscall"))) return std::nullopt;
    const std::string status = read("status");
    runs += status.substr(std::min(status.size(), status.find("voluntary_ctxt_switches")));
  }
  return error ? std::nullopt : std::optional(runs);
}

bool handles_signals() {
  return std::ranges::any_of(std::array{SIGHUP, SIGINT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2}, [](int signal) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
  });
}

// Pinned memory is there to be written by others, and so is what other processes can map.
bool is_open_to_others(uint64_t address) {
  const Allocation* const allocation = find_allocation(address);
  if (allocation == nullptr) return !forever<AddressSpace>().is_device_address(address);
  if (allocation->kind == Allocation::Kind::managed) return handles_signals();
  return allocation->is_on_host() || allocation->physical || allocation->kind == Allocation::Kind::imported;
}

}  // namespace

bool may_be_written_from_outside(std::span<const uint64_t> addresses, std::span<const pid_t> kernel_threads) {
  // One look is not enough: a thread that it has yet to come to may wake one that it has passed.
  const std::optional<std::string> first = sleepers(kernel_threads);
  if (!first || first != sleepers(kernel_threads)) return true;
  const std::lock_guard lock(forever<Driver>().mutex);
  return std::ranges::any_of(addresses, is_open_to_others);
}

}  // namespace cuwhy::cpu
