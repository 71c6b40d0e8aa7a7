#include "run/process.h"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "run/watchdog.h"

namespace cuwhy::run {
namespace {

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& string : strings) pointers.push_back(const_cast<char*>(string.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// Gives the signal that came, or 0 after a moment.
int next_signal(const sigset_t& signals, siginfo_t& about) {
  constexpr timespec moment = {0, 100'000'000};
  return std::max(sigtimedwait(&signals, &about, &moment), 0);
}

void wait_for_others(const sigset_t& signals, const Supervision& supervision, Watchdog& watchdog) {
  constexpr int moments_before_notice = 20;
  siginfo_t about;
  for (int moments = 0; supervision.others_remain() && !watchdog.must_stop(); moments++) {
    if (moments == moments_before_notice)
      fputs("cuwhy: waiting for a child process that still uses CUDA; Ctrl-C reports now\n", stderr);
    const int signal = next_signal(signals, about);
    watchdog.note_signal(signal);
    if (signal != 0 && signal != SIGCHLD) return;
  }
}

}  // namespace

bool Ending::is_crash() const { return signal == SIGSEGV || signal == SIGBUS; }

std::string signal_name(int signal) {
  // sigabbrev_np is newer than the oldest glibc that we run on.
  constexpr std::array names = {"HUP",  "INT",  "QUIT", "ILL",  "TRAP", "ABRT", "BUS", "FPE",
                                "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM", "TERM"};
  return signal <= std::ssize(names) ? fmt::format("SIG{}", names[signal - 1]) : fmt::format("signal {}", signal);
}

Outcome<Ending> run_to_end(const std::string& path, const std::vector<std::string>& arguments,
                           const std::vector<std::string>& environment, const Supervision& supervision) {
  sigset_t handled, before;
  sigemptyset(&handled);
  for (const int signal : {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2}) sigaddset(&handled, signal);
  std::signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &handled, &before);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &before);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int error = posix_spawn(&child, path.c_str(), nullptr, &attributes, c_strings(arguments).data(),
                                c_strings(environment).data());
  posix_spawnattr_destroy(&attributes);
  if (error != 0)
    return obstacle(fmt::format("cannot run {}: {}", path,
                                error == ENOENT ? "its interpreter or loader is missing" : strerror(error)),
                    "give a program that was built for this machine, or a script that starts with a #! line");

  int status = 0;
  Watchdog watchdog(supervision);
  while (waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t about;
    const int signal = next_signal(handled, about);
    // What the terminal sends, the program has had already.
    if (signal != 0 && signal != SIGCHLD && about.si_code != SI_KERNEL) kill(child, signal);
    watchdog.note_signal(signal);
    if (watchdog.must_stop()) kill_with_descendants(child);
  }
  if (!WIFSIGNALED(status)) wait_for_others(handled, supervision, watchdog);
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  if (watchdog.timed_out()) return Ending{.timed_out = true};
  return Ending{signal != 0 ? 128 + signal : WEXITSTATUS(status), signal, watchdog.interrupted()};
}

}  // namespace cuwhy::run
