// A fat binary is a header and a chain of entries, each a header and a payload. NVIDIA does not document the layout;
// this is what nvcc 10 to 13 write.
#include "image/fatbin.h"

#include <fmt/format.h>
#include <lz4.h>
#include <zstd.h>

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

bool unpack_lz4(const Entry& entry, std::string& out) {
  constexpr uint64_t kBestRatio = 255;
  if (entry.stored.size() > kLargestEntry || entry.size > entry.stored.size() * kBestRatio) return false;
  out.resize(entry.size);
  return LZ4_decompress_safe(entry.stored.data(), out.data(), entry.stored.size(), out.size()) ==
         static_cast<int>(out.size());
}

bool unpack_zstd(const Entry& entry, std::string& out) {
  const uint64_t declared = ZSTD_getFrameContentSize(entry.stored.data(), entry.stored.size());
  constexpr uint64_t kBestRatio = ZSTD_BLOCKSIZE_MAX / 4;
  if (declared != entry.size && declared != ZSTD_CONTENTSIZE_UNKNOWN) return false;
  if (entry.size > entry.stored.size() * kBestRatio) return false;
  out.resize(entry.size);
  return ZSTD_decompress(out.data(), out.size(), entry.stored.data(), entry.stored.size()) == out.size();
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

Result<std::string_view> unpack(const Entry& entry, std::string& buffer) {
  std::string_view content = entry.stored;
  if (entry.compression != Entry::Compression::none) {
    if (entry.size > kLargestEntry) {
      return failure(fmt::format("an entry of a fat binary claims to unpack to {} bytes, over the limit of 1 GiB",
                                 grouped(entry.size)));
    }
    if (!(entry.compression == Entry::Compression::lz4 ? unpack_lz4 : unpack_zstd)(entry, buffer)) {
      return failure(
          fmt::format("an entry of a fat binary does not unpack to the {} bytes that it claims, so it is damaged",
                      grouped(entry.size)));
    }
    content = buffer;
  }
  return entry.kind == Entry::Kind::ptx ? string_at(content) : content;
}

}  // namespace cuwhy::image
