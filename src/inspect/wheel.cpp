// The zip format is that of PKWARE's APPNOTE.TXT, sections 4.3 and 4.5.3.
#include "inspect/wheel.h"

#include <elf.h>
#include <fmt/format.h>

#define ZLIB_CONST
#include <zlib.h>

#include <cstdio>
#include <memory>
#include <vector>

#include "image/bytes.h"
#include "image/contents.h"
#include "inspect/binary.h"
#include "support/text.h"

namespace cuwhy::inspect {
namespace {

using image::read;
using image::slice;

constexpr uint64_t kLargestMember = uint64_t{4} << 30;
// Real libraries shrink about threefold. A wheel may unpack to this many times its size, and a little more.
constexpr uint64_t kLargestRatio = 50, kAllowance = 256 << 20;
constexpr uint16_t kStored = 0, kDeflated = 8;
constexpr size_t kHeadSize = 64;

struct [[gnu::packed]] DirectoryRow {
  uint32_t signature;
  uint16_t made_by, needs, flags, method, time, date;
  uint32_t crc, packed_size, size;
  uint16_t name_size, extra_size, comment_size, disk, internal_attributes;
  uint32_t external_attributes, offset;
};

struct Member {
  std::string_view name, packed;
  uint64_t size = 0;
  uint32_t crc = 0;
  uint16_t method = 0;
};

std::optional<std::string_view> find_directory(std::string_view zip) {
  const std::string_view tail = zip.substr(zip.size() - std::min<size_t>(zip.size(), 0x10100));
  const size_t end = tail.rfind("PK\5\6");
  if (end == std::string_view::npos) return std::nullopt;
  if (end >= 20 && tail.substr(end - 20).starts_with("PK\6\7")) {
    const auto record = slice(zip, *read<uint64_t>(tail, end - 12), 56);
    return record ? slice(zip, *read<uint64_t>(*record, 48), *read<uint64_t>(*record, 40)) : std::nullopt;
  }
  const auto record = slice(tail, end, 22);
  return record ? slice(zip, *read<uint32_t>(*record, 16), *read<uint32_t>(*record, 12)) : std::nullopt;
}

// Those of the size, the packed size and the offset that overflow 32 bits stand in an extra field, in that order.
void widen(std::string_view extra, std::initializer_list<uint64_t*> numbers) {
  uint64_t at = 0;
  while (read<uint16_t>(extra, at).value_or(1) != 1) at += 4 + read<uint16_t>(extra, at + 2).value_or(0);
  at += 4;
  for (uint64_t* number : numbers) {
    if (*number != UINT32_MAX) continue;
    *number = read<uint64_t>(extra, at).value_or(*number);
    at += sizeof(uint64_t);
  }
}

std::optional<Member> take_member(std::string_view zip, std::string_view& directory) {
  const auto row = read<DirectoryRow>(directory);
  if (!row || !directory.starts_with("PK\1\2")) return std::nullopt;
  const auto rest =
      slice(directory, sizeof(DirectoryRow), uint64_t{row->name_size} + row->extra_size + row->comment_size);
  if (!rest) return std::nullopt;
  directory.remove_prefix(sizeof(DirectoryRow) + rest->size());
  uint64_t size = row->size, packed_size = row->packed_size, offset = row->offset;
  widen(rest->substr(row->name_size, row->extra_size), {&size, &packed_size, &offset});
  const auto local = slice(zip, offset, 30);
  if (!local || !is_zip(*local)) return std::nullopt;
  const auto packed = slice(zip, offset + 30 + *read<uint16_t>(*local, 26) + *read<uint16_t>(*local, 28), packed_size);
  if (!packed) return std::nullopt;
  return Member{rest->substr(0, row->name_size), *packed, size, row->crc, row->method};
}

// Hands on the member's bytes in pieces until they end, are faulty, or `take` has had enough.
void unpack(const Member& member, size_t piece_size, const std::function<bool(std::string_view)>& take) {
  std::string_view rest = member.packed;
  const auto next_input = [&] {
    const std::string_view piece = rest.substr(0, piece_size);
    rest.remove_prefix(piece.size());
    return piece;
  };
  if (member.method == kStored) {
    while (!rest.empty() && take(next_input())) continue;
    return;
  }
  z_stream stream = {};
  inflateInit2(&stream, -MAX_WBITS);
  std::string piece(piece_size, '\0');
  for (int status = Z_OK; status == Z_OK;) {
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    while (status == Z_OK && stream.avail_out > 0) {
      if (stream.avail_in == 0) {
        const std::string_view input = next_input();
        stream.next_in = reinterpret_cast<const Bytef*>(input.data());
        stream.avail_in = input.size();
      }
      status = inflate(&stream, Z_NO_FLUSH);
    }
    if (!take({piece.data(), piece.size() - stream.avail_out})) break;
  }
  inflateEnd(&stream);
}

std::string head_of(const Member& member) {
  std::string head;
  unpack(member, kHeadSize, [&](std::string_view piece) {
    head = piece;
    return false;
  });
  return head;
}

Result<MappedFile> extract(const Member& member) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::tmpfile(), std::fclose);
  uint64_t size = 0, crc = 0;
  bool written = file != nullptr;
  unpack(member, 1 << 20, [&](std::string_view piece) {
    size += piece.size();
    crc = crc32_z(crc, reinterpret_cast<const Bytef*>(piece.data()), piece.size());
    written = written && std::fwrite(piece.data(), 1, piece.size(), file.get()) == piece.size();
    if (size % (32 << 20) == 0) release_pages(member.packed);
    return written && size <= member.size;
  });
  if (!written || std::fflush(file.get()) != 0)
    return failure(fmt::format("it cannot be unpacked into {}: {}", P_tmpdir, strerror(errno)));
  if (size != member.size || crc != member.crc)
    return failure("it does not unpack to what the wheel claims, so it is damaged");
  return MappedFile::open(fmt::format("/proc/self/fd/{}", fileno(file.get())));
}

}  // namespace

bool may_hold_code(std::string_view name, std::string_view head) {
  const bool other_kind_of_elf = head.starts_with(ELFMAG) && head.size() > EI_DATA &&
                                 (head[EI_CLASS] == ELFCLASS32 || head[EI_DATA] == ELFDATA2MSB);
  return (image::is_binary(head) && !other_kind_of_elf) || name.ends_with(".ptx") || name.ends_with(".PTX");
}

Result<void> for_each_member(const MappedFile& wheel,
                             const std::function<void(std::string_view, Result<std::string_view>)>& visit) {
  const std::string_view zip = wheel.bytes();
  auto directory = find_directory(zip);
  if (!directory) return failure("its table of members is missing, so it is cut short or damaged");
  uint64_t packed_left = zip.size(), unpacked_left = zip.size() * kLargestRatio + kAllowance;
  while (!directory->empty()) {
    const auto member = take_member(zip, *directory);
    if (!member || member->packed.size() > packed_left) return failure("its table of members is damaged");
    packed_left -= member->packed.size();
    if (member->method != kStored && member->method != kDeflated) {
      visit(member->name, failure("it is not compressed with deflate; unpack the file and inspect the folder"));
    } else if (!may_hold_code(member->name, head_of(*member))) {
      continue;
    } else if (member->size > std::min(unpacked_left, kLargestMember)) {
      visit(member->name,
            failure(fmt::format("it claims to unpack to {} bytes, over the limit of 4 GiB for a member and "
                                "{} times its size for a wheel",
                                grouped(member->size), kLargestRatio)));
    } else {
      unpacked_left -= member->size;
      const auto file = extract(*member);
      visit(member->name, file.map(&MappedFile::bytes));
    }
  }
  return {};
}

}  // namespace cuwhy::inspect
