// What `explain` knows. Lists of names are separated by blanks, and a name that ends in `*` stands for all that start
// so.
#pragma once

#include <span>
#include <string_view>

namespace cuwhy::explain {

struct Kind {
  std::string_view name;
  std::string_view summary;  // one line
  std::string_view example, fix;
};

std::span<const Kind> kinds_of_run();
std::span<const Kind> kinds_of_ptx();
std::span<const Kind> kinds_of_setup();

// A status that the driver and the runtime share goes by the runtime's name.
struct UsualCauses {
  std::string_view statuses;
  std::string_view causes;  // a line each, the commonest first
};

// The first row that matches counts.
std::span<const UsualCauses> usual_causes();

struct CallNote {
  std::string_view functions, statuses, why;
};

// The first row that matches counts.
std::span<const CallNote> call_notes();

}  // namespace cuwhy::explain
