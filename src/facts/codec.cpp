#include "facts/json.h"

namespace cuwhy::facts {

using Json = nlohmann::json;

CUWHY_FIELDS(Frame, binary, address, function)
CUWHY_FIELDS(Argument, kind, name, dtype, item_size, has_shape, shape, strides, origin, offset, size)
CUWHY_FIELDS(Passed, package, is_compiled_to_fit, source, arguments)
CUWHY_FIELDS(Call, api, stack, kernel, passed)
CUWHY_FIELDS(Array, memory, address, size, pitch, row_bytes, name, allocation, free)
CUWHY_FIELDS(Launch, kernel, definition, grid, block, shared_bytes, arguments, call)
CUWHY_FIELDS(Parameter, index, offset, in_struct)
CUWHY_FIELDS(Threads, count, first_block, first_thread, lowest, highest)
CUWHY_FIELDS(Counterpart, lines, branch, direction, distance, manner, own_manner, block, thread, own_block, own_thread,
             address, mask, missing_lanes, has_fences)
CUWHY_FIELDS(AccessFault, kind, launch, launch_serial, lines, function, direction, width, parameter, loaded_pointer,
             array, victim, host_region, lowest_address, highest_address, accesses, later_accesses, threads, indexing,
             ended, counterpart, only_staged, only_copied, as_address)
CUWHY_FIELDS(LocalBuffer, frame, offset, bytes, leaves_frame)
CUWHY_FIELDS(CallFault, kind, message, help, call, notes, array, launch, parameter, consequence, inner, count,
             only_after_crash, users_only, earlier, local)
CUWHY_FIELDS(Binding::Slot, kind, offset, size, holds_address)
CUWHY_FIELDS(Binding::StrideConflict, parameter, access)
CUWHY_FIELDS(Binding, launch, slots, packed_bytes, passed_words, stride_conflicts)
CUWHY_FIELDS(Limitation, message)
CUWHY_FIELDS(Indexing, formulas, values, pointers, arrays)
CUWHY_FIELDS(Omission, launch, indexing, parameter, array, consumer, held_values)
CUWHY_FIELDS(Leak, first, count, bytes)
CUWHY_FIELDS(UncheckedKernel, kernel, reason, partly)
CUWHY_FIELDS(Obstacle, message, remedy, line, stack)
CUWHY_FIELDS(Machine, sm, cuda, variables)
CUWHY_FIELDS(LoadFailure, call, status, machine)
CUWHY_FIELDS(Exhaustion, call, wanted_bytes, free_bytes, total_bytes, held_bytes, holders)
CUWHY_FIELDS(Compilation, call, is_ours, ptx_bytes, seconds, has_ended, machine, binaries)
CUWHY_FIELDS(Wait, call, seconds, unfinished)
CUWHY_FIELDS(Waiting, what, lines)
CUWHY_FIELDS(Waiters, where, threads, blocks, first_block, first_thread)
CUWHY_FIELDS(Deadlock, launch, waiters, unstarted_blocks)
void to_json(Json& /*out*/, const Withdrawn& /*value*/) {}
void from_json(const Json& /*in*/, Withdrawn& /*value*/) {}

namespace {

template <class... Alternative>
void read_alternative(const Json& in, size_t wanted, std::variant<Alternative...>& out) {
  size_t index = 0;
  ((index++ == wanted ? void(out = in.get<Alternative>()) : void()), ...);
}

}  // namespace

std::string encode(const Fact& fact) {
  const Json line = {fact.id, fact.what.index(), std::visit([](const auto& what) { return Json(what); }, fact.what)};
  return line.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::optional<Fact> decode(std::string_view line) {
  try {
    const Json in = Json::parse(line);
    Fact fact = {.id = in.at(0)};
    read_alternative(in.at(2), in.at(1), fact.what);
    return fact;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

Passed decode_passed(std::string_view json) { return Json::parse(json); }

}  // namespace cuwhy::facts
