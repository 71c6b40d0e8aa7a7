// Instructions in which threads take part together: barriers, shuffles, votes.
//
// The members of a warp-wide instruction may come to it at different times, and even at different places in the code.
// Each therefore is a function of its inputs alone, which the lanes bring from wherever they wait.
#include <algorithm>

#include "cpu/engine/scheduler.h"
#include "cpu/instructions/instructions.h"

namespace cuwhy::cpu {
namespace {

struct Exchange {
  Mask present;
  const u32 *members, *a, *b, *c;
  Lanes<u32> value, flag;

  Mask peers(u32 lane) const { return members[lane] & present; }
};

struct Collective {
  void (*compute)(Exchange&);
};

// Its op has two results, then the member mask and three inputs. Its `count` is 1 if the checking layer added it.
constexpr u32 members_operand = 2;

void deliver(const Op* op, const Warp& warp, const Exchange& exchange) {
  assign(warp, warp.at<u32>(op->ref[0]), [&](u32 lane) { return exchange.value[lane]; });
  assign(warp, warp.at<u32>(op->ref[1]), [&](u32 lane) { return exchange.flag[lane]; });
}

const Op* run_collective(const Op* op, Warp& warp) {
  const u32* const members = warp.at<u32>(op->ref[members_operand]);
  if (!warp.whole()) {
    Mask wanted = 0;
    for_each_lane(warp.mask, [&](u32 lane) { wanted |= members[lane]; });
    if ((wanted & warp.alive & ~warp.mask) != 0) return warp.park(op, Group::State::at_collective);
  }
  const auto compute = static_cast<const Collective*>(op->data)->compute;
  if (compute == nullptr) return op + 1;
  Exchange exchange{warp.mask, members, warp.at<u32>(op->ref[3]), warp.at<u32>(op->ref[4]), warp.at<u32>(op->ref[5])};
  compute(exchange);
  deliver(op, warp, exchange);
  return op + 1;
}

bool waits_for(const Group& group, const void* collective) {
  return group.state == Group::State::at_collective && group.pc->data == collective;
}

// The largest set of the waiting lanes whose live members are all in it.
Mask complete_lanes(Mask waiting, Mask alive, const Lanes<u32>& members) {
  for (Mask before = 0; before != waiting;) {
    before = waiting;
    for_each_lane(before,
                  [&](u32 lane) { waiting &= (members[lane] & alive & ~before) != 0 ? ~lane_bits[lane] : all_lanes; });
  }
  return waiting;
}

bool resolve(Warp& warp, const Collective* collective, bool force) {
  std::array<Lanes<u32>, 4> inputs{};
  Mask waiting = 0;
  for (const Group& group : warp.groups) {
    if (!waits_for(group, collective)) continue;
    waiting |= group.lanes;
    warp.enter(group.frame);
    for (u32 index = 0; index < inputs.size(); ++index)
      blend<4>(inputs[index].data(), warp.at<u32>(group.pc->ref[members_operand + index]), group.lanes);
  }
  const Mask ready = force ? waiting : complete_lanes(waiting, warp.alive, inputs[0]);
  if (ready == 0) return false;
  Exchange exchange{ready, inputs[0].data(), inputs[1].data(), inputs[2].data(), inputs[3].data()};
  if (collective->compute != nullptr) collective->compute(exchange);
  for (size_t index = warp.groups.size(); index-- > 0;) {
    const Group group = warp.groups[index];
    if (!waits_for(group, collective) || (group.lanes & ready) == 0) continue;
    warp.groups[index].lanes &= ~ready;
    warp.enter(group.frame);
    warp.mask = group.lanes & ready;
    deliver(group.pc, warp, exchange);
    warp.park(group.pc + 1);
  }
  std::erase_if(warp.groups, [](const Group& group) { return group.lanes == 0; });
  return true;
}

enum class Shuffle { up, down, butterfly, index };

template <Shuffle mode>
void shuffle(Exchange& x) {
  Lanes<u32> sources;
  for (s32 lane = 0; lane < s32{warp_size}; ++lane) {
    const auto step = static_cast<s32>(x.b[lane] & 31);
    const auto segment = static_cast<s32>(x.c[lane] >> 8 & 31);
    const s32 limit = (lane & segment) | (static_cast<s32>(x.c[lane] & 31) & ~segment);
    const s32 source = mode == Shuffle::up          ? lane - step
                       : mode == Shuffle::down      ? lane + step
                       : mode == Shuffle::butterfly ? lane ^ step
                                                    : (lane & segment) | (step & ~segment);
    const bool inside = mode == Shuffle::up ? source >= limit : source <= limit;
    x.flag[lane] = stored(inside);
    sources[lane] = inside ? source : lane;
  }
  for (u32 lane = 0; lane < warp_size; ++lane) x.value[lane] = x.a[sources[lane]];
}

enum class Vote { all, any, uniform, ballot };

template <Vote mode>
void vote(Exchange& x) {
  const Mask holds = true_lanes(x.a);
  for (u32 lane = 0; lane < warp_size; ++lane) {
    const Mask yes = holds & x.peers(lane);
    const u32 all = stored(yes == x.peers(lane));
    const u32 any = stored(yes != 0);
    x.value[lane] = mode == Vote::all ? all : mode == Vote::any ? any : mode == Vote::uniform ? all | ~any : yes;
  }
}

template <bool needs_all>
void match(Exchange& x) {
  for_each_lane(x.present, [&](u32 lane) {
    Mask same = 0;
    for (u32 other = 0; other < warp_size; ++other)
      same |= lane_bits[other] & stored(((x.a[other] ^ x.a[lane]) | (x.b[other] ^ x.b[lane])) == 0);
    same &= x.peers(lane);
    x.flag[lane] = stored(same == x.peers(lane));
    x.value[lane] = needs_all ? same & x.flag[lane] : same;
  });
}

template <class T, class Combine>
void reduce(Exchange& x) {
  for (Mask left = x.present; left != 0;) {
    const u32 first = std::countr_zero(left);
    const Mask others = x.peers(first) & ~lane_bits[first];
    auto total = static_cast<T>(x.a[first]);
    for_each_lane(others, [&](u32 lane) { total = Combine()(total, static_cast<T>(x.a[lane])); });
    for_each_lane(others | lane_bits[first], [&](u32 lane) { x.value[lane] = total; });
    left &= ~(others | lane_bits[first]);
  }
}

void elect(Exchange& x) {
  for (u32 lane = 0; lane < warp_size; ++lane) {
    x.value[lane] = std::countr_zero(x.peers(lane));
    x.flag[lane] = stored(x.value[lane] == lane);
  }
}

using Min = decltype([](auto a, auto b) { return std::min(a, b); });
using Max = decltype([](auto a, auto b) { return std::max(a, b); });

constexpr Collective meeting{nullptr}, election{elect};
constexpr std::array<Collective, 4> shuffles{
    {{shuffle<Shuffle::up>}, {shuffle<Shuffle::down>}, {shuffle<Shuffle::butterfly>}, {shuffle<Shuffle::index>}}};
constexpr std::array<Collective, 4> votes{
    {{vote<Vote::all>}, {vote<Vote::any>}, {vote<Vote::uniform>}, {vote<Vote::ballot>}}};
constexpr std::array<Collective, 2> matches{{{match<false>}, {match<true>}}};
constexpr std::array<Collective, 8> reductions{{{reduce<u32, std::plus<>>},
                                                {reduce<u32, std::bit_and<>>},
                                                {reduce<u32, std::bit_or<>>},
                                                {reduce<u32, std::bit_xor<>>},
                                                {reduce<u32, Min>},
                                                {reduce<u32, Max>},
                                                {reduce<s32, Min>},
                                                {reduce<s32, Max>}}};

const Op* run_activemask(const Op* op, Warp& warp) {
  assign(warp, warp.at<u32>(op->ref[0]), [mask = warp.mask](u32) { return mask; });
  return op + 1;
}

// The member mask is the last operand. The forms from before sm_70 have none, and take whoever is there.
void emit_collective(Decoder& d, const Collective& collective, Values inputs) {
  const auto [value, flag] = d.out_pair(Type::b32, Type::pred);
  Value members = d.temporary(Type::b32);
  if (d.take(".sync")) {
    members = d.in(d.operand_count() - 1, Type::b32);
  } else {
    d.emit(run_activemask, {members});
  }
  inputs.insert(inputs.begin(), members);
  inputs.resize(4, d.constant(0));
  Op& op = d.emit(run_collective, {value, flag}, inputs);
  op.data = &collective;
  op.count = d.is_added() ? 1 : 0;
}

void emit_meeting(Decoder& d, Value members) {
  const Value unused = d.temporary(Type::b32);
  Op& op = d.emit(run_collective, {unused, unused}, {members, members, members, members});
  op.data = &meeting;
  op.count = d.is_added() ? 1 : 0;
}

constexpr BarrierKind waiting_barrier{true}, passing_barrier{false};

// The operands are the barrier's number, its count of threads or 0, and each lane's vote.
const Op* run_barrier(const Op* op, Warp& warp) {
  const u32 lane = std::countr_zero(warp.mask);
  warp.barrier = warp.at<u32>(op->ref[0])[lane] % warp.block->barriers.size();
  Barrier& barrier = warp.block->barriers[warp.barrier];
  barrier.expected = warp.at<u32>(op->ref[1])[lane] / warp_size;
  barrier.votes.yes += std::popcount(true_lanes(warp.at<u32>(op->ref[2])) & warp.mask);
  barrier.votes.all += std::popcount(warp.mask);
  return warp.park(op + 1, Group::State::at_barrier);
}

const Op* run_barrier_result(const Op* op, Warp& warp) {
  const auto [yes, all] = warp.barrier_votes;
  const u32 result = std::array{yes, stored(yes == all), stored(yes != 0)}[op->count];
  assign(warp, warp.at<u32>(op->ref[0]), [=](u32) { return result; });
  return op + 1;
}

const Op* run_cluster_arrive(const Op* op, Warp& warp) {
  Cluster& cluster = *warp.block->cluster;
  assign(warp, warp.cluster_phase.data(), [next = cluster.phase + 1](u32) { return next; });
  cluster.arrived += std::popcount(warp.mask);
  cluster.check_barrier();
  return op + 1;
}

const Op* run_cluster_wait(const Op* op, Warp& warp) {
  bool passed = true;
  for_each_lane(warp.mask, [&](u32 lane) { passed &= warp.cluster_phase[lane] <= warp.block->cluster->phase; });
  return passed ? op + 1 : warp.park(op, Group::State::yielded);
}

}  // namespace

bool resolve_collectives(Warp& warp, bool force) {
  for (size_t index = 0; index < warp.groups.size(); ++index) {  // NOLINT(modernize-loop-convert): `resolve` adds some
    const Group& group = warp.groups[index];
    if (group.state != Group::State::at_collective || (force && group.pc->count == 0)) continue;
    if (resolve(warp, static_cast<const Collective*>(group.pc->data), force)) return true;
  }
  return false;
}

void emit_convergence(Decoder& d) {
  d.take(".sync");
  d.take(".aligned");
  emit_meeting(d, d.constant(all_lanes));
}

void describe_barrier(Decoder& d) {
  d.ignore({".cta", ".aligned", ".release", ".relaxed", ".acquire"});
  if (d.take(".warp") && d.take(".sync")) return emit_meeting(d, d.in(0, Type::b32));
  if (d.take(".cluster"))
    return void(d.emit(d.take_one({".arrive", ".wait"}) == 0 ? run_cluster_arrive : run_cluster_wait));
  const u32 kind = d.take_one({".sync", ".arrive", ".red"});
  const size_t extra = kind == 2 ? 1 : 0;  // a reduction has a result first and a vote last
  const Value threads = d.operand_count() > 1 + 2 * extra ? d.in(1 + extra, Type::u32) : d.constant(0);
  const Value holds = kind == 2 ? d.in(d.operand_count() - 1, Type::pred) : d.constant(0);
  d.emit(run_barrier, {}, {d.in(extra, Type::u32), threads, holds}).data =
      kind == 1 ? &passing_barrier : &waiting_barrier;
  if (kind != 2) return;
  const u32 reduction = d.take_one({".popc", ".and", ".or"});
  d.emit(run_barrier_result, {d.out(0, Type::u32)}).count = reduction;
}

void describe_shfl(Decoder& d) {
  emit_collective(d, shuffles[d.take_one({".up", ".down", ".bfly", ".idx"})],
                  {d.in(1, Type::b32), d.in(2, Type::b32), d.in(3, Type::b32)});
}

void describe_vote(Decoder& d) {
  emit_collective(d, votes[d.take_one({".all", ".any", ".uni", ".ballot"})], {d.in(1, Type::pred)});
}

void describe_match(Decoder& d) {
  const Value whole = d.in(1, d.type());
  const Value high = d.is_wide(whole) ? d.compute([](u64 a) -> u32 { return a >> 32; }, {whole}) : whole;
  emit_collective(d, matches[d.take_one({".any", ".all"})], {d.resized(whole, Type::b32), high});
}

void describe_redux(Decoder& d) {
  if (!is_integer(d.type())) throw Unsupported{};
  const u32 operation = d.take_one({".add", ".and", ".or", ".xor", ".min", ".max"});
  emit_collective(d, reductions[operation >= 4 && is_signed(d.type()) ? operation + 2 : operation],
                  {d.in(1, Type::b32)});
}

void describe_elect(Decoder& d) { emit_collective(d, election, {}); }

void describe_activemask(Decoder& d) { d.emit(run_activemask, {d.out(0, Type::b32)}); }

}  // namespace cuwhy::cpu
