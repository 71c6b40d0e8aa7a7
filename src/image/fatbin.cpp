// A fat binary is a header and a chain of entries, each a header and a payload. NVIDIA does not document the layout;
// this is what nvcc 10 to 13 write.
#include "image/fatbin.h"

#include <fmt/format.h>
#include <lz4.h>
#include <zstd.h>

#include <algorithm>

#include "image/bytes.h"
#include "support/text.h"

namespace cuwhy::image {
namespace {

struct Header {
  uint32_t magic;
  uint16_t version, header_size;
  uint64_t entries_size;
};

struct EntryHeader {
  uint16_t kind, format;
  uint32_t header_size;
  uint64_t padded_size;
  uint32_t compressed_size, options_offset;
  uint16_t minor, major;
  uint32_t sm, source_name_offset, source_name_size;
  uint64_t flags, obfuscation, unpacked_size;
};

constexpr uint16_t kPtx = 1, kCubin = 2;
constexpr uint64_t kDebug = 0x2, kLz4 = 0x2000, kZstd = 0x8000, kExactArch = 0x100000, kFamilyArch = 0x200000;

Entry describe(const EntryHeader& header, std::string_view payload) {
  using Scope = target::Arch::Scope;
  Entry entry = {.arch = {header.sm},
                 .has_lines = header.flags & kDebug || header.source_name_size > 0,
                 .size = payload.size(),
                 .stored = payload};
  if (header.kind == kCubin) entry.kind = Entry::Kind::cubin;
  if (header.kind == kPtx) {
    entry.kind = Entry::Kind::ptx;
    entry.ptx_version = header.major * 10 + header.minor;
  }
  if (header.flags & kFamilyArch) entry.arch.scope = Scope::family;
  if (header.flags & kExactArch) entry.arch.scope = Scope::exact;
  if (header.flags & (kLz4 | kZstd)) {
    entry.compression = header.flags & kZstd ? Entry::Compression::zstd : Entry::Compression::lz4;
    entry.size = header.unpacked_size;
    entry.stored = payload.substr(0, header.compressed_size);
  }
  return entry;
}

tl::unexpected<std::string> wrong_size(const Entry& entry) {
  return failure(
      fmt::format("an entry of a fat binary does not unpack to the {} bytes that it claims, so it is damaged",
                  grouped(entry.size)));
}

}  // namespace

Result<Module> parse_fatbin(std::string_view bytes) {
  const auto header = read<Header>(bytes);
  if (!header) return failure("a fat binary ends inside its header");
  if (!bytes.starts_with(kFatbinPrefix)) return failure("a fat binary's header is damaged, or of an unknown version");
  auto rest = slice(bytes, sizeof(Header), header->entries_size);
  if (!rest) {
    return failure(fmt::format("a fat binary claims {} bytes but only {} follow, so it is cut short or damaged",
                               grouped(header->entries_size), grouped(bytes.size() - sizeof(Header))));
  }
  Module module = {.size = sizeof(Header) + rest->size()};
  while (!rest->empty()) {
    const auto entry = read<EntryHeader>(*rest);
    const auto payload = entry ? slice(*rest, entry->header_size, entry->padded_size) : std::nullopt;
    if (!payload || entry->header_size < sizeof(EntryHeader) || entry->compressed_size > entry->padded_size) {
      return failure(fmt::format("entry {} of a fat binary has sizes that do not fit it, so it is damaged",
                                 module.entries.size() + 1));
    }
    module.entries.push_back(describe(*entry, *payload));
    rest->remove_prefix(entry->header_size + entry->padded_size);
  }
  return module;
}

Result<void> check_size(const Entry& entry) {
  if (entry.compression == Entry::Compression::none || entry.kind == Entry::Kind::other) return {};
  if (std::max<uint64_t>(entry.size, entry.stored.size()) > kLargestEntry) {
    return failure(fmt::format("an entry of a fat binary claims to unpack to {} bytes, over the limit of 1 GiB",
                               grouped(entry.size)));
  }
  const bool zstd = entry.compression == Entry::Compression::zstd;
  const uint64_t best_ratio = zstd ? ZSTD_BLOCKSIZE_MAX / 4 : 255;
  const uint64_t declared = zstd ? ZSTD_getFrameContentSize(entry.stored.data(), entry.stored.size()) : entry.size;
  if (entry.size > entry.stored.size() * best_ratio ||
      (declared != entry.size && declared != ZSTD_CONTENTSIZE_UNKNOWN)) {
    return wrong_size(entry);
  }
  return {};
}

Result<std::string_view> unpack(const Entry& entry, std::string& buffer) {
  std::string_view content = entry.stored;
  if (entry.kind == Entry::Kind::other) return failure("an entry of a fat binary is neither a cubin nor PTX");
  if (entry.compression != Entry::Compression::none) {
    if (const auto possible = check_size(entry); !possible) return failure(possible.error());
    buffer.resize(entry.size);
    const size_t size = entry.compression == Entry::Compression::zstd
                            ? ZSTD_decompress(buffer.data(), buffer.size(), content.data(), content.size())
                            : LZ4_decompress_safe(content.data(), buffer.data(), content.size(), buffer.size());
    if (size != entry.size) return wrong_size(entry);
    content = buffer;
  }
  return entry.kind == Entry::Kind::ptx ? string_at(content) : content;
}

}  // namespace cuwhy::image
