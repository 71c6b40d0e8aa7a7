#include "checker/sampler.h"

#include <fmt/format.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <thread>

#include "facts/stack.h"
#include "support/files.h"
#include "support/text.h"

namespace cuwhy::checker {
namespace {

// It is ignored by default, and whoever does handle it must expect it at any time.
constexpr int kSignal = SIGURG;
constexpr std::string_view kCompiler = "libnvidia-ptxjitcompiler";

struct Range {
  uintptr_t start = 0, end = 0;
  bool holds(uintptr_t address) const { return start <= address && address < end; }
};

// The handler may neither lock nor allocate, so it fills this in.
struct Request {
  enum State : pid_t { idle = 0, answering = -1, answered = -2 };
  std::atomic<pid_t> state = idle;  // or the thread that is asked
  Range compiler;
  bool in_cuda_call = false;
  std::array<uintptr_t, 256> addresses = {};
  size_t depth = 0;
};
constinit Request request;

_Unwind_Reason_Code add_frame(_Unwind_Context* frame, void* /*unused*/) {
  if (request.depth == request.addresses.size() || _Unwind_GetIP(frame) == 0) return _URC_END_OF_STACK;
  // The compiler recurses deeply, and one of its frames says enough.
  if (request.depth == 0 || !request.compiler.holds(_Unwind_GetIP(frame)) ||
      !request.compiler.holds(request.addresses[request.depth - 1])) {
    request.addresses[request.depth++] = _Unwind_GetIP(frame);
  }
  return _URC_NO_REASON;
}

// The program's own code may lack sound unwinding tables, so it is left alone.
void answer(int /*signal*/, siginfo_t* /*about*/, void* context) {
  const int saved_errno = errno;
  if (auto asked = static_cast<pid_t>(syscall(SYS_gettid));
      request.state.compare_exchange_strong(asked, Request::answering)) {
    request.depth = 0;
    if (request.in_cuda_call || request.compiler.holds(interrupted_address(context)))
      _Unwind_Backtrace(add_frame, nullptr);
    request.state = Request::answered;
  }
  errno = saved_errno;
}

// False if the program uses the signal itself.
bool install_handler() {
  struct sigaction action = {};
  sigaction(kSignal, nullptr, &action);
  if (action.sa_sigaction == answer) return true;
  if (action.sa_handler != SIG_DFL) return false;
  action.sa_sigaction = answer;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  return sigaction(kSignal, &action, nullptr) == 0;
}

template <class Visit>
void for_each_code_mapping(Visit visit) {
  const std::string maps = read_file("/proc/self/maps").value_or("");
  for (const std::string_view line : split(maps, '\n')) {  // "START-END r-xp ... /path"
    const size_t path = line.find('/');
    if (path == std::string_view::npos || line.substr(0, path).find(" r-x") == std::string_view::npos) continue;
    Range range;
    std::from_chars(std::from_chars(line.begin(), line.end(), range.start, 16).ptr + 1, line.end(), range.end, 16);
    visit(range, line.substr(path));
  }
}

Range find_compiler() {
  Range found;
  for_each_code_mapping([&](Range range, std::string_view path) {
    if (path.find(kCompiler) != std::string_view::npos) found = {found.end == 0 ? range.start : found.start, range.end};
  });
  return found;
}

bool is_running(pid_t thread) {
  const std::string status = read_file(fmt::format("/proc/self/task/{}/stat", thread)).value_or("");
  const size_t name_end = status.rfind(')');
  return name_end != std::string::npos && std::string_view(status).substr(name_end).starts_with(") R");
}

bool wait_for_answer(pid_t thread) {
  constexpr int kMostMilliseconds = 100;
  for (int waited = 0; request.state != Request::answered; ++waited) {
    pid_t asked = thread;
    if (waited >= kMostMilliseconds && request.state.compare_exchange_strong(asked, Request::idle)) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

}  // namespace

uintptr_t interrupted_address(const void* context) {
  const mcontext_t& registers = static_cast<const ucontext_t*>(context)->uc_mcontext;
#ifdef __aarch64__
  return registers.pc;
#else
  return registers.gregs[REG_RIP];
#endif
}

std::optional<Sample> sample_thread(pid_t thread, bool in_cuda_call) {
  if (!in_cuda_call && !is_running(thread)) return std::nullopt;
  request.compiler = find_compiler();
  request.in_cuda_call = in_cuda_call;
  if (!in_cuda_call && (request.compiler.end == 0 || !is_running(thread))) return std::nullopt;
  if (!install_handler()) return std::nullopt;
  request.state = thread;
  syscall(SYS_tgkill, getpid(), thread, kSignal);
  if (!wait_for_answer(thread)) return std::nullopt;
  const std::vector<uintptr_t> addresses(request.addresses.begin(), request.addresses.begin() + request.depth);
  return Sample{std::ranges::any_of(addresses, [](uintptr_t address) { return request.compiler.holds(address); }),
                addresses.empty() ? facts::Stack() : facts::place_in_binaries(addresses)};
}

std::vector<std::string> loaded_binaries() {
  std::vector<std::string> paths;
  for_each_code_mapping([&](Range, std::string_view path) {
    if (paths.empty() || paths.back() != path) paths.emplace_back(path);
  });
  return paths;
}

}  // namespace cuwhy::checker
