// Why a library fails or seems to hang: what its files carry, put together with what happened underneath it.
#pragma once

#include <map>

#include "causes/places.h"
#include "inspect/advice.h"

namespace cuwhy::causes {

struct Fate {
  bool crashed = false;
  bool failed = false;   // in any way
  bool stopped = false;  // by the user or the time limit
};

// Adds to `findings` what these facts show, and takes out the `api-error`s that were only their echoes.
void add_library_findings(Places& places, const std::vector<facts::Fact>& facts, Fate fate,
                          std::vector<report::Finding>& findings);

// If the call was made inside a library, has the finding say which of its functions the program called.
void name_library(Places& places, const facts::Call& call, report::Finding& finding);

// "nvJPEG's nvjpegEncodeImage"; empty if no library made the call.
std::string library_call(Places& places, const facts::Call& call);

inspect::Platform platform_of(const facts::Machine& machine);

// The files of a run, each read once.
class Binaries {
 public:
  // Null for one that cannot be read.
  const inspect::Binary* at(const std::string& path);

 private:
  std::map<std::string, Result<inspect::Binary>> read_;
};

inline bool is_launch(const facts::Call& call) { return call.api.find("Launch") != std::string::npos; }

// The binaries on a stack, innermost first, without the driver, the runtime and cuwhy.
std::vector<std::string> callers_of(const facts::Call& call);

}  // namespace cuwhy::causes
