#include "facts/channel.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "facts/environment.h"
#include "facts/obstacle.h"
#include "facts/stack.h"
#include "support/forever.h"

namespace cuwhy::facts {
namespace {

// Kept, because the program may change its environment.
struct RunFolder {
  const char* given = getenv(run_folder_variable);
  std::string path = given ? given : "";
};

// Files are opened for each use: programs close descriptors that they do not know.
int open_in_run_folder(const char* name, int flags) {
  const std::string& folder = forever<RunFolder>().path;
  return folder.empty() ? -1 : open((folder + "/" + name).c_str(), flags | O_CLOEXEC);
}

Counters* map_counters() {
  const int file = open_in_run_folder(counters_file, O_RDWR);
  if (file < 0) return new Counters();
  // The mapping holds the lock until the process ends, which tells the launcher whom to wait for.
  flock(file, LOCK_SH);
  void* shared = mmap(nullptr, sizeof(Counters), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  return shared == MAP_FAILED ? new Counters() : static_cast<Counters*>(shared);
}

}  // namespace

Counters& counters() {
  static Counters* const mapped = map_counters();
  return *mapped;
}

bool send(const Fact& fact) {
  const std::string line = encode(fact);
  // One write in append mode, so that the lines of several processes do not mix.
  const int file = open_in_run_folder(facts_file, O_WRONLY | O_APPEND);
  const bool written = file >= 0 && write(file, line.data(), line.size()) == static_cast<ssize_t>(line.size());
  if (file >= 0) close(file);
  if (!written) counters().lost_facts++;
  return written;
}

void report_obstacle(const std::string& message, const std::string& remedy, const std::string& file, uint32_t line) {
  if (!send({new_id(), Obstacle{message, remedy, {file, line}, *capture_stack()}}))
    fprintf(stderr, "cuwhy: %s\nhelp: %s\n", message.c_str(), remedy.c_str());
}

}  // namespace cuwhy::facts
