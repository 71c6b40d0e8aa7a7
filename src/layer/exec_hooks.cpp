// A child that is started with an environment of its own would escape the checker, so ours is put back. These run after
// vfork too, and so allocate nothing.
#include <alloca.h>
#include <dlfcn.h>
#include <spawn.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "facts/environment.h"

namespace cuwhy::layer {
namespace {

using Strings = char* const*;

constexpr std::string_view preload = "LD_PRELOAD=";
constexpr std::array names = {facts::run_folder_variable, facts::imitated_gpu_variable, facts::checks_variable,
                              facts::filter_variable, facts::preload_variable};

// "NAME=value" for each of `names` that is set, as the process found them.
constinit std::array<char*, names.size()> ours = {};
constinit decltype(&execve) real_execve = nullptr, real_execvpe = nullptr;
constinit decltype(&posix_spawn) real_spawn = nullptr, real_spawnp = nullptr;

bool sets(std::string_view entry, std::string_view name) {
  return entry.starts_with(name) && entry.substr(name.size()).starts_with('=');
}

[[gnu::constructor]] void remember_environment() {
  if (real_execve) return;
  real_execve = reinterpret_cast<decltype(real_execve)>(dlsym(RTLD_NEXT, "execve"));
  real_execvpe = reinterpret_cast<decltype(real_execvpe)>(dlsym(RTLD_NEXT, "execvpe"));
  real_spawn = reinterpret_cast<decltype(real_spawn)>(dlsym(RTLD_NEXT, "posix_spawn"));
  real_spawnp = reinterpret_cast<decltype(real_spawnp)>(dlsym(RTLD_NEXT, "posix_spawnp"));
  for (Strings entry = environ; entry && *entry; entry++)
    for (size_t index = 0; index < names.size(); index++)
      if (sets(*entry, names[index])) ours[index] = strdup(*entry);
}

template <class Start>
int with_our_environment(Strings given, Start start) {
  remember_environment();
  if (!ours.back()) return start(given);
  const char* libraries = strchr(ours.back(), '=') + 1;
  const char* their_libraries = "";
  size_t count = 0;
  bool is_in_a_run = false;
  for (; given && given[count]; count++) {
    is_in_a_run |= sets(given[count], facts::run_folder_variable) && std::string_view(given[count]) != ours[0];
    if (std::string_view(given[count]).starts_with(preload)) their_libraries = given[count] + preload.size();
  }
  // A cuwhy inside this one has set up a run of its own.
  if (is_in_a_run) return start(given);

  auto** merged = static_cast<char**>(alloca((count + ours.size() + 2) * sizeof(char*)));
  char** next = merged;
  for (char* entry : ours)
    if (entry) *next++ = entry;
  const size_t length = preload.size() + strlen(libraries) + strlen(their_libraries) + 2;
  *next = static_cast<char*>(alloca(length));
  const bool has_ours = strstr(their_libraries, libraries) != nullptr;
  snprintf(*next++, length, "LD_PRELOAD=%s%s%s", their_libraries, has_ours || their_libraries[0] == 0 ? "" : ":",
           has_ours ? "" : libraries);
  for (size_t index = 0; index < count; index++) {
    bool is_replaced = std::string_view(given[index]).starts_with(preload);
    for (const char* name : names) is_replaced |= sets(given[index], name);
    if (!is_replaced) *next++ = given[index];
  }
  *next = nullptr;
  return start(merged);
}

}  // namespace
}  // namespace cuwhy::layer

using cuwhy::layer::Strings;
using cuwhy::layer::with_our_environment;

#pragma GCC visibility push(default)
extern "C" {

int execve(const char* path, Strings arguments, Strings environment) noexcept {
  return with_our_environment(environment,
                              [&](Strings merged) { return cuwhy::layer::real_execve(path, arguments, merged); });
}

int execvpe(const char* file, Strings arguments, Strings environment) noexcept {
  return with_our_environment(environment,
                              [&](Strings merged) { return cuwhy::layer::real_execvpe(file, arguments, merged); });
}

int execv(const char* path, Strings arguments) noexcept { return execve(path, arguments, environ); }
int execvp(const char* file, Strings arguments) noexcept { return execvpe(file, arguments, environ); }

int posix_spawn(pid_t* child, const char* path, const posix_spawn_file_actions_t* actions,
                const posix_spawnattr_t* attributes, Strings arguments, Strings environment) {
  return with_our_environment(environment, [&](Strings merged) {
    return cuwhy::layer::real_spawn(child, path, actions, attributes, arguments, merged);
  });
}

int posix_spawnp(pid_t* child, const char* file, const posix_spawn_file_actions_t* actions,
                 const posix_spawnattr_t* attributes, Strings arguments, Strings environment) {
  return with_our_environment(environment, [&](Strings merged) {
    return cuwhy::layer::real_spawnp(child, file, actions, attributes, arguments, merged);
  });
}
}
#pragma GCC visibility pop
