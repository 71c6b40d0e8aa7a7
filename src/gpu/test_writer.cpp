#include "gpu/test_writer.h"

#include "gpu/abi.h"

namespace cuwhy::gpu {

using plan::Access;
using plan::CheckedAccess;
using plan::Origin;
using plan::Test;
using ptx::Operand;
using ptx::Space;
using ptx::Type;

namespace {

constexpr const char* query_variable = "cuwhy_query";

uint32_t window_of(Space space) {
  return static_cast<uint32_t>(space == Space::shared     ? Window::shared
                               : space == Space::local    ? Window::local
                               : space == Space::constant ? Window::constant
                                                          : Window::global);
}

}  // namespace

void TestWriter::enter() {
  if (!plan_.accesses.empty()) out_.line(".local .align 8 .b8 {}[{}];", query_variable, sizeof(Query));
}

// 32 bits in shared, local and constant memory, else 64.
Value TestWriter::base_of(const Access& access) {
  if (!access.base)
    return is_windowed(access) ? out_.compute(Type::b32, "mov.b32", 0) : out_.compute(Type::b64, "mov.b64", 0);
  if (is_windowed(access)) return out_.narrow(*access.base);
  const ptx::Variable* variable = out_.variable_named(*access.base);
  const Space space = variable ? linking_.placed(variable->space) : Space::global;
  return space == Space::global ? out_.wide(*access.base) : bounds_.in_window(space, out_.narrow(*access.base));
}

Value TestWriter::generic(const Access& access, const Value& base, int64_t offset) {
  if (!is_windowed(access)) return out_.plus(base, offset);
  return bounds_.in_window(space_of(access), offset == 0 ? base : out_.compute(Type::b32, "add.s32", base, offset));
}

void TestWriter::require(Value& all, std::string_view comparison, std::string_view type, const Value& left,
                         const Value& right) {
  all = all.empty() ? out_.compute(Type::pred, fmt::format("setp.{}.{}", comparison, type), left, right)
                    : out_.compute(Type::pred, fmt::format("setp.{}.and.{}", comparison, type), left, right, all);
}

void TestWriter::require_inside(Value& all, const Test& test, plan::Source source, const Value& base) {
  const Access& access = plan_.accesses[test.lead];
  const Origin* origin = plan_.origins.fixed_origin(source);
  const int64_t span = test.end - test.begin;
  if (origin && origin->kind == Origin::Kind::unbounded) return;

  const bool in_own_space = origin && origin->variable && origin->variable->space == access.space;
  if (!is_windowed(access) || !(in_own_space || (origin && origin->kind == Origin::Kind::all_shared))) {
    // The offsets go to the bounds, which do not change from one trip of a loop to the next.
    const BoundsValues bounds = bounds_.of(source);
    const Value address = generic(access, base, is_windowed(access) ? test.begin : 0);
    const int64_t begin = is_windowed(access) ? 0 : test.begin;
    require(all, "ge", "s64", address, out_.plus(bounds.low, -begin));
    require(all, "le", "s64", address, out_.plus(bounds.high, -begin - span));
    return;
  }
  Value position = out_.compute(Type::b32, "add.s32", base, test.begin - origin->offset);
  if (in_own_space) position = out_.compute(Type::b32, "sub.s32", position, out_.narrow(origin->symbol));
  const Value size = in_own_space ? bounds_.size_of(*origin) : bounds_.end_of_shared();
  require(all, "lt", "u32", position,
          out_.compute(Type::b32, "max.s32", out_.compute(Type::b32, "sub.s32", size, span - 1), 0));
}

void TestWriter::require_aligned(Value& all, const Test& test, const Value& base) {
  if (test.alignment == 1) return;
  const Value low_bits = is_windowed(plan_.accesses[test.lead]) ? base : out_.compute(Type::b32, "cvt.u32.u64", base);
  require(all, "eq", "u32", out_.compute(Type::b32, "and.b32", low_bits, test.alignment - 1),
          fmt::to_string(-test.aligned_offset & (test.alignment - 1)));
}

Value TestWriter::takes_part(const CheckedAccess& access) {
  Value active = out_.guard_of(instruction_at(access.statement));
  if (access.skip_if) {
    const Value reads = out_.holds(*access.skip_if, false);
    active = active.empty() ? reads : out_.compute(Type::pred, "and.pred", active, reads);
  }
  if (access.actual_width) require(active, "ne", "u32", out_.narrow(*access.actual_width), "0");
  if (access.warp_lanes % 32 != 0)
    require(active, "lt", "u32", out_.compute(Type::b32, "mov.u32", "%laneid"), fmt::to_string(access.warp_lanes));
  return active;
}

Value TestWriter::fast(std::span<const Test> tests) {
  Value all;
  for (const Test& test : tests) {
    const CheckedAccess& access = plan_.accesses[test.lead];
    const Value active = takes_part(access), base = base_of(access);
    Value passes = active.empty() ? all : "";
    require_inside(passes, test, access.source, base);
    require_aligned(passes, test, base);
    if (passes.empty()) continue;
    if (!active.empty()) {
      passes = out_.compute(Type::pred, "or.pred", passes, out_.compute(Type::pred, "not.pred", active));
      if (!all.empty()) passes = out_.compute(Type::pred, "and.pred", passes, all);
    }
    all = passes;
  }
  if (all.empty()) require(all, "eq", "u32", "0", "0");
  return all;
}

Value TestWriter::width_of(const Access& access) {
  if (access.actual_width) return out_.narrow(*access.actual_width);
  if (!access.stride) return fmt::to_string(access.width);
  const Value bits =
      out_.compute(Type::b32, "mul.lo.u32", out_.narrow(*access.stride), (access.rows - 1) * access.element_bits);
  return out_.compute(Type::b32, "add.u32", out_.compute(Type::b32, "shr.u32", bits, 3), access.width);
}

Value TestWriter::admit(const CheckedAccess& access) {
  const auto put = [&](size_t offset, uint32_t bits, const auto& value) {
    out_.line("st.local.b{} [{}+{}], {};", bits, query_variable, offset, value);
  };
  const Origin* origin = plan_.origins.fixed_origin(access.source);
  const ptx::Variable* variable = origin ? origin->variable : nullptr;
  const bool all_shared = origin && origin->kind == Origin::Kind::all_shared;
  if (variable || all_shared) {
    put(offsetof(Query, bounds.low), 64, variable ? out_.value(origin->symbol) : "0");
    put(offsetof(Query, part_offset), 32, origin->offset);
    const bool is_fixed = variable && !plan::is_dynamic_shared(*variable);
    put(offsetof(Query, bounds.high), 64,
        is_fixed
            ? fmt::to_string(origin->size)
            : out_.compute(Type::b64, "cvt.u64.u32", variable ? bounds_.size_of(*origin) : bounds_.end_of_shared()));
  } else {
    const BoundsValues bounds = bounds_.of(access.source);
    put(offsetof(Query, bounds.low), 64, bounds.low);
    put(offsetof(Query, bounds.high), 64, bounds.high);
  }
  const bool is_far = access.offset != static_cast<int32_t>(access.offset);
  put(offsetof(Query, base), is_windowed(access) ? 32 : 64,
      is_far && !is_windowed(access) ? out_.plus(base_of(access), access.offset) : base_of(access));
  put(offsetof(Query, offset), 32, is_far ? 0 : access.offset);
  put(offsetof(Query, width), 32, width_of(access));
  const LaunchValues launch = bounds_.launch();
  put(offsetof(Query, table), 64, launch.table);
  put(offsetof(Query, launch), 32, launch.serial);
  put(offsetof(Query, caller), 32, access.is_foreign ? launch.caller : "0");
  put(offsetof(Query, site), 32, access.site);
  const uint32_t flags = (variable || all_shared ? query_of_variable : 0) | (access.doubtful ? query_doubtful : 0) |
                         (access.whole_word ? query_whole_word : 0);
  put(offsetof(Query, access_window), 32,
      window_of(space_of(access)) | window_of(variable ? linking_.placed(variable->space) : Space::shared) << 8 |
          access.alignment << 16 | flags << 24);
  return out_.call(
      "cuwhy_admit",
      {{Type::b32, out_.compute(Type::b32, "cvt.u32.u64", out_.compute(Type::b64, "mov.u64", query_variable))}}, 0)[0];
}

Value TestWriter::exact(plan::StatementIndex statement) {
  const Value admitted = out_.compute(Type::b32, "mov.b32", 1);
  for (auto [index, end] = accesses_in(plan_.accesses, {statement, statement + 1}); index < end; index++) {
    const CheckedAccess& access = plan_.accesses[index];
    out_.only_if(takes_part(access), [&] { out_.line("and.b32 {0}, {0}, {1};", admitted, admit(access)); });
  }
  return out_.compute(Type::pred, "setp.ne.u32", admitted, 0);
}

Test TestWriter::test_of(uint32_t index) const {
  const CheckedAccess& access = plan_.accesses[index];
  return {index, access.offset, access.offset + access.width, access.aligned ? 1 : access.alignment, access.offset};
}

Value TestWriter::alone(plan::StatementIndex statement) {
  std::vector<Test> tests;
  for (auto [index, end] = accesses_in(plan_.accesses, {statement, statement + 1}); index < end; index++)
    tests.push_back(test_of(index));
  const Value passes = fast(tests);
  out_.only_if(out_.compute(Type::pred, "not.pred", passes),
               [&] { out_.line("mov.pred {}, {};", passes, exact(statement)); });
  return passes;
}

// The lanes must execute such an instruction together or not at all, so there is no second copy of it, and they vote.
Value TestWriter::for_warp(const CheckedAccess& access) {
  const Test test = test_of(&access - plan_.accesses.data());
  Value passes = fast({&test, 1});
  if (access.stride) {
    const Value end = out_.compute(Type::b64, "add.s64", address_of(access),
                                   out_.compute(Type::b64, "cvt.u64.u32", width_of(access)));
    require(passes, "le", "s64", end, bounds_.of(access.source).high);
  }
  const Value all = out_.compute(Type::pred, "vote.sync.all.pred", passes, -1);
  const std::string done = out_.new_label();
  out_.line("@{} bra.uni {};", all, done);
  out_.line("vote.sync.all.pred {}, {}, -1;", all, exact(access.statement));
  out_.line("{}:", done);
  return all;
}

TestWriter::Trip TestWriter::run_trip(const plan::Loop& loop, const std::map<plan::Register, Value>& inductions) {
  for (const plan::StatementIndex at : loop.arithmetic)
    for (const plan::Register reg : plan::registers_written(instruction_at(at)))
      out_.stand_ins[reg] = out_.new_register(out_.type_of(reg));
  for (const auto& [reg, value] : inductions)
    out_.line("mov{} {}, {};", name_of(out_.type_of(reg)), out_.stand_ins[reg], value);

  Trip trip;
  const auto kept = [&](Type type, const Value& value) {
    return out_.compute(type, fmt::format("mov{}", name_of(type)), value);
  };
  const auto keep_bases_before = [&](plan::StatementIndex at) {
    while (trip.bases.size() < loop.tests.size()) {
      const CheckedAccess& access = plan_.accesses[loop.tests[trip.bases.size()].test.lead];
      if (access.statement > at) break;
      trip.bases.push_back(kept(is_windowed(access) ? Type::b32 : Type::b64, base_of(access)));
    }
  };
  for (const plan::StatementIndex at : loop.arithmetic) {
    keep_bases_before(at);
    if (at == loop.condition) {
      const Type type = size_of(instruction_at(at).form->type()) == 8 ? Type::b64 : Type::b32;
      trip.counter = kept(type, out_.value(*loop.counter));
      trip.limit = kept(type, out_.value(*loop.limit));
    }
    out_.instruction(instruction_at(at));
  }
  keep_bases_before(loop.end);
  trip.repeats = out_.holds(loop.repeats);
  for (const plan::Register reg : loop.inductions) trip.next[reg] = out_.stand_ins[reg];
  out_.stand_ins.clear();
  return trip;
}

// Counted from 0, in 32 bits.
Value TestWriter::last_trip(const plan::Loop& loop, const Trip& first) {
  const uint32_t bits = 8 * size_of(instruction_at(loop.condition).form->type());
  const Type type = bits == 64 ? Type::b64 : Type::b32;
  const auto op = [&](std::string_view mnemonic, const auto&... operands) {
    return out_.compute(type, fmt::format("{}{}", mnemonic, bits), operands...);
  };
  const Value distance =
      loop.step > 0 ? op("sub.s", first.limit, first.counter) : op("sub.s", first.counter, first.limit);
  const Value trips = op("div.u", op("max.s", op("add.s", distance, loop.rounding), 0), std::abs(loop.step));
  return bits == 64 ? out_.compute(Type::b32, "cvt.u32.u64", trips) : trips;
}

Value TestWriter::hoisted(const plan::Loop& loop) {
  std::map<plan::Register, Value> now, at_last;
  for (const plan::Register reg : loop.inductions) now[reg] = out_.name_of({.kind = Operand::Kind::reg, .index = reg});
  const Trip first = run_trip(loop, now), second = run_trip(loop, first.next);
  const Value count = last_trip(loop, first), wide_count = out_.compute(Type::b64, "cvt.u64.u32", count);
  const auto extrapolate = [&](uint32_t bits, const Value& start, const Value& next) {
    const Type type = bits == 64 ? Type::b64 : Type::b32;
    return out_.compute(type, fmt::format("mad.lo.s{}", bits),
                        out_.compute(type, fmt::format("sub.s{}", bits), next, start), bits == 64 ? wide_count : count,
                        start);
  };
  for (const auto& [reg, value] : now)
    at_last[reg] = extrapolate(8 * size_of(out_.type_of(reg)), value, first.next.at(reg));
  const Trip last = run_trip(loop, at_last);

  Value all = out_.compute(Type::pred, "not.pred", last.repeats);
  for (size_t index = 0; index < loop.tests.size(); index++) {
    const plan::HoistedTest& hoisted = loop.tests[index];
    for (const Trip* trip : {&first, &last}) require_inside(all, hoisted.test, hoisted.source, trip->bases[index]);
    for (const Trip* trip : {&first, &second}) require_aligned(all, hoisted.test, trip->bases[index]);
    if (!hoisted.may_wrap) continue;
    const auto address = [&](const Trip& trip) {
      return is_windowed(plan_.accesses[hoisted.test.lead]) ? out_.compute(Type::b64, "cvt.s64.s32", trip.bases[index])
                                                            : trip.bases[index];
    };
    require(all, "eq", "s64", address(last), extrapolate(64, address(first), address(second)));
  }
  return all;
}

}  // namespace cuwhy::gpu
