#include "facts/channel.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>

#include "facts/environment.h"
#include "facts/obstacle.h"
#include "facts/rank.h"
#include "facts/stack.h"
#include "support/forever.h"

namespace cuwhy::facts {
namespace {

constexpr off_t most_fact_bytes = 256 << 20;

// Kept, because the program may change its environment.
struct RunFolder {
  const char* given = getenv(run_folder_variable);
  std::string path = given ? given : "";
  std::optional<Rank> rank = own_rank();
  std::atomic<uint64_t> test = getenv(test_variable) ? strtoull(getenv(test_variable), nullptr, 10) : 0;
};

// Files are opened for each use: programs close descriptors that they do not know.
int open_in_run_folder(const char* name, int flags) {
  const std::string& folder = forever<RunFolder>().path;
  return folder.empty() ? -1 : open((folder + "/" + name).c_str(), flags | O_CLOEXEC);
}

// One write in append mode, so that the lines of several processes do not mix. The newline in front ends whatever a
// full disk has cut short.
bool append(const std::string& fact) {
  const RunFolder& run = forever<RunFolder>();
  const std::string line = "\n" + std::to_string(getpid()) + " " +
                           (run.rank ? std::to_string(run.rank->number) : "-1") + " " + std::to_string(run.test) +
                           "\t" + fact;
  const int file = open_in_run_folder(facts_file, O_WRONLY | O_APPEND);
  if (file < 0) return false;
  struct stat status = {};
  const bool written = fstat(file, &status) == 0 && status.st_size < most_fact_bytes &&
                       write(file, line.data(), line.size()) == static_cast<ssize_t>(line.size());
  close(file);
  return written;
}

Counters* map_counters() {
  // A rank with nothing to say is named too.
  if (forever<RunFolder>().rank) append("\n");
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

std::optional<Sender> take_sender(std::string_view& line) {
  const size_t tab = line.find('\t');
  Sender sender;
  if (tab == std::string_view::npos ||
      sscanf(std::string(line.substr(0, tab)).c_str(), "%" SCNd64 " %" SCNd64 " %" SCNu64, &sender.process,
             &sender.rank, &sender.test) != 3)
    return std::nullopt;
  line.remove_prefix(tab + 1);
  return sender;
}

void set_test(uint64_t test) { forever<RunFolder>().test = test; }

bool send(const Fact& fact) {
  const bool written = append(encode(fact));
  if (!written) counters().lost_facts++;
  return written;
}

void report_obstacle(const std::string& message, const std::string& remedy, const std::string& file, uint32_t line) {
  if (!send({new_id(), Obstacle{message, remedy, {file, line}, *capture_stack()}}))
    fprintf(stderr, "cuwhy: %s\nhelp: %s\n", message.c_str(), remedy.c_str());
}

}  // namespace cuwhy::facts
