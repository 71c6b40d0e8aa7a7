#include "gpu/cache.h"

#include <fmt/format.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <filesystem>

#include "facts/json.h"
#include "support/files.h"

namespace cuwhy::plan {

CUWHY_FIELDS(NamedArray, memory, name, size)
CUWHY_FIELDS(Site, lines, function, direction, width, loaded_pointer, array, parameter, parameter_offset)
void to_json(nlohmann::json& out, const Formulas& formulas) { out = to_text(formulas); }
void from_json(const nlohmann::json& in, Formulas& formulas) { formulas = formulas_from_text(in.get<std::string>()); }
CUWHY_FIELDS(Suspect, site, code, branch)
CUWHY_FIELDS(Use, reads, writes, is_plain, varies, is_blind, granule)
CUWHY_FIELDS(Usage::Bytes, parameter, offset, size)
CUWHY_FIELDS(Usage, pointers, variables, anywhere, shared, own, deciding, blocks_are_alike, has_releases,
             waits_for_others, obstacle)

}  // namespace cuwhy::plan

namespace cuwhy::gpu {

namespace fs = std::filesystem;

CUWHY_FIELDS(LoweredKernel::Parameter, offset, size)
CUWHY_FIELDS(LoweredKernel::Pointer, parameter, offset, alignment)
CUWHY_FIELDS(LoweredKernel, name, definition, parameters, header_offset, pointers, formulas)
CUWHY_FIELDS(Lowered::Slot, variable, offset)
CUWHY_FIELDS(Lowered, kernels, sites, arrays, untested, suspects, meeting_obstacle, usage, may_recurse, looks_up,
             linked_variables, copied_constants, own_variables, function_slots)

constexpr size_t digest_length = 32;

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string Cache::path_of(const std::string& ptx_digest, const Request& request) const {
  std::string key =
      fmt::format("{} {} {} {} {} {} {} {}", build_, ptx_digest, request.constants_by_address, request.standard_calls,
                  request.newest_version, request.tests_meetings, request.finds_usage, request.tracks);
  for (const Request::Kernel& kernel : request.kernels)
    key += fmt::format(" {} {}", kernel.name, kernel.most_registers);
  return folder_ + "/" + digest(key);
}

// An entry is the digest of the rest, a line of JSON, and the PTX.
std::optional<Lowered> Cache::find(const std::string& ptx_digest, const Request& request) const {
  if (folder_.empty()) return std::nullopt;
  const Result<std::string> entry = read_file(path_of(ptx_digest, request));
  if (!entry || entry->size() < digest_length) return std::nullopt;
  const std::string_view content = std::string_view(*entry).substr(digest_length);
  if (!entry->starts_with(digest(content))) return std::nullopt;
  const size_t line_end = content.find('\n');
  Lowered lowered = nlohmann::json::parse(content.substr(0, line_end));
  lowered.ptx = content.substr(line_end + 1);
  return lowered;
}

void Cache::store(const std::string& ptx_digest, const Request& request, const Lowered& lowered) {
  if (folder_.empty()) return;
  std::error_code ignored;
  if (fs::create_directories(folder_, ignored)) fs::permissions(folder_, fs::perms::owner_all, ignored);
  const std::string content =
      nlohmann::json(lowered).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n" + lowered.ptx;
  const std::string path = path_of(ptx_digest, request), draft = fmt::format("{}.{}", path, getpid());
  if (write_file(draft, digest(content) + content)) fs::rename(draft, path, ignored);
  fs::remove(draft, ignored);
  if (stored_since_trim_ > most_bytes_ / 8) {
    trim();
    stored_since_trim_ = 0;
  }
  stored_since_trim_ += content.size();
}

// Keeps the newest entries that fit.
void Cache::trim() const {
  std::error_code error;
  std::vector<std::tuple<fs::file_time_type, uint64_t, fs::path>> entries;
  for (fs::directory_iterator entry(folder_, error); !error && entry != fs::directory_iterator();
       entry.increment(error))
    entries.emplace_back(entry->last_write_time(error), entry->file_size(error), entry->path());
  if (error) return;
  std::ranges::sort(entries, std::greater());
  uint64_t kept = 0;
  for (const auto& [time, bytes, path] : entries) {
    kept += bytes;
    if (kept > most_bytes_) fs::remove(path, error);
  }
}

}  // namespace cuwhy::gpu
