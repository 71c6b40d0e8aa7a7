#include "doctor/child.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <system_error>

#include "support/text.h"

namespace cuwhy::doctor {
namespace {

using End = Outcome::End;

// The child writes lines of "key<TAB>value". These keys are ours; any other is a fact.
constexpr std::string_view kStep = "#step", kApi = "#api", kStatus = "#status", kEnd = "#end";

void take_line(std::string_view line, Outcome& outcome) {
  const size_t tab = line.find('\t');
  if (tab == std::string_view::npos) return;
  const std::string key(line.substr(0, tab)), value(line.substr(tab + 1));
  if (key == kStep) {
    outcome.step = value;
  } else if (key == kApi) {
    outcome.api = static_cast<target::Api>(std::stoi(value));
  } else if (key == kStatus) {
    outcome.status = std::stoi(value);
  } else if (key == kEnd) {
    outcome.end = static_cast<End>(std::stoi(value));
  } else {
    outcome.facts.push_back({key, value});
  }
}

// False if the time ran out first.
bool read_until_closed(int pipe, double seconds, std::string& text) {
  using Clock = std::chrono::steady_clock;
  const auto start = Clock::now();
  for (std::array<char, 4096> chunk;;) {
    const double left = seconds - std::chrono::duration<double>(Clock::now() - start).count();
    if (left <= 0) return false;
    pollfd wanted = {pipe, POLLIN};
    if (poll(&wanted, 1, static_cast<int>(std::min(left, 60.0) * 1000) + 1) <= 0) continue;
    const ssize_t size = read(pipe, chunk.data(), chunk.size());
    if (size <= 0) return true;
    text.append(chunk.data(), size);
  }
}

std::string last_line(int file) {
  std::string tail(1000, '\0');
  const off_t start = std::max<off_t>(0, lseek(file, 0, SEEK_END) - static_cast<off_t>(tail.size()));
  tail.resize(std::max<ssize_t>(0, pread(file, tail.data(), tail.size(), start)));
  tail.erase(tail.find_last_not_of(" \r\n") + 1);
  return tail.substr(tail.rfind('\n') + 1);
}

}  // namespace

std::string Outcome::fact(std::string_view key) const {
  const auto found = std::ranges::find(facts, key, &Fact::key);
  return found == facts.end() ? "" : found->value;
}

std::string Outcome::to_text() const {
  const target::Status* known = target::find_status(api, status);
  switch (end) {
    case End::done: return "works";
    case End::refused:
      return fmt::format("{} returns {} ({})", step, known ? known->name : "an unknown status", status);
    case End::not_loaded: return "it cannot be loaded";
    case End::wrong_result: return "it gives a wrong result";
    case End::timed_out: return step + " does not return in time";
    case End::died: break;
  }
  return fmt::format("{} {}", step, status == 0 ? "ends the process" : fmt::format("crashes ({})", strsignal(status)));
}

void Child::say(std::string_view key, std::string_view value) const {
  dprintf(pipe_, "%s", fmt::format("{}\t{}\n", key, value.substr(0, value.find('\n'))).c_str());
}

void Child::end(End how, int status) const {
  say(kStatus, std::to_string(status));
  say(kEnd, std::to_string(static_cast<int>(how)));
  _exit(0);
}

void Child::end_with_loader_error() const {
  dprintf(STDERR_FILENO, "%s\n", dlerror());
  end(End::not_loaded);
}

Child::Library Child::open(const std::string& path, target::Api api) {
  say(kStep, "loading " + path);
  void* handle = dlopen(path.c_str(), RTLD_NOW);
  if (!handle) end_with_loader_error();
  return {*this, handle, api};
}

void* Child::begin_call(const Library& library, const char* name) const {
  say(kStep, name);
  say(kApi, std::to_string(static_cast<int>(library.api)));
  void* function = dlsym(library.handle, name);
  if (!function) end_with_loader_error();
  return function;
}

Outcome run_in_child(double seconds, const std::function<void(Child&)>& work) {
  std::array<int, 2> pipe = {};
  const int output = memfd_create("output", MFD_CLOEXEC);
  std::fflush(nullptr);
  const pid_t pid = output < 0 || pipe2(pipe.data(), O_CLOEXEC) != 0 ? -1 : fork();
  if (pid < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    setvbuf(stdout, nullptr, _IONBF, 0);
    Child child(pipe[1]);
    work(child);
    child.end(End::done);
  }
  close(pipe[1]);
  std::string lines;
  const bool in_time = read_until_closed(pipe[0], seconds, lines);
  if (!in_time) kill(pid, SIGKILL);
  int how = 0;
  waitpid(pid, &how, in_time ? 0 : WNOHANG);  // a process that is stuck in the driver may never die

  Outcome outcome = {.end = in_time ? End::died : End::timed_out, .output = last_line(output)};
  if (in_time && WIFSIGNALED(how)) outcome.status = WTERMSIG(how);
  for (const std::string_view line : split(lines, '\n')) take_line(line, outcome);
  close(pipe[0]);
  close(output);
  return outcome;
}

}  // namespace cuwhy::doctor
