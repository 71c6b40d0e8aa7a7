#include "explain/explain.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <utility>
#include <vector>

#include "explain/tables.h"
#include "support/text.h"
#include "target/statuses.h"

namespace cuwhy::explain {
namespace {

using target::Api;
using target::Status;

struct Family {
  Api api;
  std::string_view title, function_prefix;
};

// Longer prefixes first.
constexpr Family kFamilies[] = {{Api::cublas, "cuBLAS", "cublas"},
                                {Api::cudnn, "cuDNN", "cudnn"},
                                {Api::nvjpeg, "nvJPEG", "nvjpeg"},
                                {Api::runtime, "runtime", "cuda"},
                                {Api::driver, "driver", "cu"}};

struct Match {
  const Family* family;
  const Status* status;

  // The name that the tables use.
  std::string_view key() const {
    const Status* twin = family->api == Api::driver ? find_status(Api::runtime, status->number) : nullptr;
    return (twin ? twin : status)->name;
  }
};

// Without case or punctuation, so that a name or message is found however it was copied.
std::string folded(std::string_view text) {
  std::string letters;
  for (const unsigned char c : text) {
    if (std::isalnum(c)) letters += static_cast<char>(std::tolower(c));
  }
  return letters;
}

bool listed(std::string_view list, std::string_view name) {
  return std::ranges::any_of(split(list, ' '), [&](std::string_view one) {
    return one.ends_with('*') ? name.starts_with(one.substr(0, one.size() - 1)) : name == one;
  });
}

// `lead` starts the first line, and the others are indented as far.
std::string wrapped(std::string_view lead, std::string_view text) {
  constexpr size_t kWidth = 100;
  std::string out, line(lead);
  for (const std::string_view word : split(text, ' ')) {
    if (line.size() > lead.size() && line.size() + word.size() >= kWidth)
      out += std::exchange(line, std::string(lead.size(), ' ')) + '\n';
    line.append(line.size() > lead.size() ? " " : "").append(word);
  }
  return out + line + '\n';
}

std::vector<Kind> all_kinds() {
  std::vector<Kind> kinds;
  for (const std::span<const Kind> table : {kinds_of_run(), kinds_of_ptx(), kinds_of_setup()})
    kinds.insert(kinds.end(), table.begin(), table.end());
  return kinds;
}

std::string kind_text(const Kind& kind) {
  std::string text = wrapped("", fmt::format("{}: {}", kind.name, kind.summary)) + "\nExample:\n";
  for (const std::string_view line : split(kind.example, '\n')) text += fmt::format("    {}\n", line);
  return text + '\n' + wrapped("Fix: ", kind.fix);
}

// "EXECUTION_FAILED" of NVJPEG_STATUS_EXECUTION_FAILED, "InvalidValue" of cudaErrorInvalidValue.
std::string_view short_name(std::string_view name) {
  for (const std::string_view infix : {"_STATUS_", "_ERROR_", "cudaError"}) {
    if (const size_t at = name.find(infix); at != std::string_view::npos) return name.substr(at + infix.size());
  }
  return name;
}

// The runtime's come first, as the likeliest to be meant.
std::vector<Match> find_statuses(std::string_view code) {
  const std::string wanted = folded(code);
  std::vector<Match> matches;
  for (const Family& family : kFamilies) {
    for (const Status& status : statuses(family.api)) {
      if (code == std::to_string(status.number) || wanted == folded(status.name) ||
          wanted == folded(short_name(status.name)) || wanted == folded(status.meaning)) {
        matches.push_back({&family, &status});
      }
    }
  }
  std::ranges::stable_partition(matches, [](const Match& match) { return match.family->api <= Api::runtime; });
  return matches;
}

std::string heading(const Match& match) {
  return wrapped("", fmt::format("{} ({} status {}): {}", match.status->name, match.family->title, match.status->number,
                                 match.status->meaning));
}

std::string causes_text(const Match& match) {
  for (const UsualCauses& row : usual_causes()) {
    if (!listed(row.statuses, match.key())) continue;
    std::string text = "Usual causes:\n";
    for (const std::string_view cause : split(row.causes, '\n')) text += wrapped("  - ", cause);
    return text;
  }
  return "";
}

// Statuses that are one thing under two names or numbers share their causes.
std::string statuses_text(const std::vector<Match>& matches) {
  std::string text;
  for (auto match = matches.begin(); match != matches.end(); ++match) {
    text += heading(*match);
    if (match + 1 == matches.end() || match[1].key() != match->key()) text += causes_text(*match) + '\n';
  }
  text.pop_back();
  return text;
}

// Without the suffixes that the headers' macros add.
std::string_view plain_name(std::string_view function) { return function.substr(0, function.find_first_of("_(")); }

const Family* family_of(std::string_view function) {
  const auto* family = std::ranges::find_if(kFamilies, [&](const Family& one) {
    const std::string_view rest = function.substr(std::min(one.function_prefix.size(), function.size()));
    return function.starts_with(one.function_prefix) &&
           (rest.empty() || std::isupper(static_cast<unsigned char>(rest[0])));
  });
  return family == std::end(kFamilies) ? nullptr : family;
}

const CallNote* find_note(std::string_view function, const Match& match) {
  const std::span<const CallNote> notes = call_notes();
  const auto note = std::ranges::find_if(
      notes, [&](const CallNote& one) { return listed(one.functions, function) && listed(one.statuses, match.key()); });
  return note == notes.end() ? nullptr : &*note;
}

// Each status that we have a note on for this very function.
std::string function_text(std::string_view function) {
  const Family* family = family_of(function);
  if (!family) return "";
  std::map<const CallNote*, std::vector<std::string>> statuses_of;
  for (const Status& status : statuses(family->api)) {
    const CallNote* note = find_note(function, {family, &status});
    if (note && note->functions != "cu*")
      statuses_of[note].push_back(fmt::format("{} ({})", status.name, status.number));
  }
  std::string text;
  for (const auto& [note, names] : statuses_of)
    text += wrapped("", fmt::format("{}:", fmt::join(names, ", "))) + wrapped("    ", note->why);
  return text.empty() ? text : fmt::format("Why {} fails:\n{}", function, text);
}

}  // namespace

Result<std::string> explain(std::string_view code) {
  const std::vector<Kind> kinds = all_kinds();
  if (const auto kind = std::ranges::find(kinds, code, &Kind::name); kind != kinds.end()) return kind_text(*kind);
  if (const std::vector<Match> matches = find_statuses(code); !matches.empty()) return statuses_text(matches);
  if (std::string text = function_text(plain_name(code)); !text.empty() && code.find(' ') == code.npos) return text;

  const std::string wanted = folded(code);
  std::vector<std::string_view> near;
  const auto consider = [&](std::string_view name) {
    constexpr size_t kMostSuggestions = 6;
    if (wanted.size() > 2 && folded(name).find(wanted) != std::string::npos && near.size() < kMostSuggestions)
      near.push_back(name);
  };
  for (const Kind& kind : kinds) consider(kind.name);
  for (const Family& family : kFamilies) {
    for (const Status& status : statuses(family.api)) consider(status.name);
  }
  return failure(fmt::format("`{}` is not a kind of finding or a status that cuwhy knows{}", code,
                             near.empty() ? "" : fmt::format("; did you mean {}?", fmt::join(near, ", "))));
}

Result<std::string> explain_call(std::string_view function, std::string_view status) {
  function = plain_name(function);
  const Family* family = family_of(function);
  if (!family)
    return failure(
        fmt::format("`{}` is not a function of the CUDA driver or runtime, cuBLAS, cuDNN or nvJPEG", function));
  std::vector<Match> matches = find_statuses(status);
  std::erase_if(matches, [&](const Match& match) {
    return match.family != family && (match.family->api > Api::runtime || family->api > Api::runtime);
  });
  std::ranges::stable_partition(matches, [&](const Match& match) { return match.family == family; });
  if (matches.empty())
    return failure(fmt::format("`{}` is not a {} status, so {} cannot give it", status, family->title, function));

  const Match& match = matches.front();
  const CallNote* note = find_note(function, match);
  const std::string why = note ? wrapped("", fmt::format("From {}: {}", function, note->why))
                               : fmt::format("cuwhy knows no reason for it that is particular to {}.\n", function);
  return fmt::format("{}\n{}\n{}", heading(match), why, causes_text(match));
}

std::string list_kinds() {
  std::string text;
  for (const Kind& kind : all_kinds()) text += wrapped(fmt::format("{:24}", kind.name), kind.summary);
  return text;
}

}  // namespace cuwhy::explain
