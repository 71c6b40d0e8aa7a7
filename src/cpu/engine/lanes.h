// Turns a function of one lane's values into an op for the whole warp.
#pragma once

#include <cstring>
#include <type_traits>
#include <utility>

#include "cpu/engine/warp.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace cuwhy::cpu {

// How a register holds a T. Narrow integers take 32 bits, and a predicate is 0 or all ones.
template <class T>
using Stored = std::conditional_t<(sizeof(T) < 4), u32, T>;

template <class T>
Stored<T> stored(T value) {
  if constexpr (std::is_same_v<T, bool>) return value ? ~0U : 0U;
  return static_cast<Stored<T>>(value);  // NOLINT(bugprone-signed-char-misuse): the sign is meant to spread
}

inline constexpr Lanes<u32> lane_bits = [] {
  Lanes<u32> bits{};
  for (u32 lane = 0; lane < warp_size; ++lane) bits[lane] = 1U << lane;
  return bits;
}();

inline Mask true_lanes(const u32* predicate) {
  Mask lanes = 0;
#ifdef __AVX2__
  for (u32 lane = 0; lane < warp_size; lane += 8)
    lanes |= static_cast<Mask>(_mm256_movemask_ps(_mm256_loadu_ps(reinterpret_cast<const float*>(predicate + lane))))
             << lane;
#else
  for (u32 lane = 0; lane < warp_size; ++lane) lanes |= predicate[lane] & lane_bits[lane];
#endif
  return lanes;
}

// Copies the chosen lanes, each of `Size` bytes.
template <size_t Size>
[[gnu::noinline]] void blend(void* __restrict to, const void* __restrict from, Mask lanes) {
  using Bits = std::conditional_t<Size == 8, u64, u32>;
  for (u32 lane = 0; lane < warp_size; ++lane) {
    const Bits chosen = (lanes & lane_bits[lane]) != 0 ? ~Bits{0} : 0;
    Bits& target = static_cast<Bits*>(to)[lane];
    target = (static_cast<const Bits*>(from)[lane] & chosen) | (target & ~chosen);
  }
}

// Sets the running lanes of `to`. `value_of` is called for the others too, so it must be safe on any bits.
template <class T, class ValueOf>
[[gnu::always_inline]] inline void assign(const Warp& warp, T* to, ValueOf value_of) {
  Lanes<T> partial;
  const bool whole = warp.may_overwrite(to);
  T* const out = whole ? to : partial.data();
#ifndef __clang__
#pragma GCC ivdep
#pragma GCC unroll 8
#endif
  for (u32 lane = 0; lane < warp_size; ++lane) out[lane] = value_of(lane);
  if (!whole) blend<sizeof(T)>(to, out, warp.mask);
}

// `vector` computes all lanes at once; `scalar` only the running ones, for what is costly or rare.
enum class Style { vector, scalar };

template <class F, class Call = decltype(&F::operator())>
struct LaneFunction;

template <class F, class R, class... A>
struct LaneFunction<F, R (F::*)(A...) const> {
  using Result = R;
  using Arguments = std::tuple<A...>;

  template <Style style>
  static const Op* run(const Op* op, Warp& warp) {
    expand<style>(op, warp, std::index_sequence_for<A...>());
    return op + 1;
  }

 private:
  template <Style style, size_t... I>
  [[gnu::always_inline]] static void expand(const Op* op, Warp& warp, std::index_sequence<I...>) {
    loop<style>(warp, *static_cast<const F*>(op->data), warp.at<Stored<R>>(op->ref[0]),
                warp.at<Stored<A>>(op->ref[I + 1])...);
  }

  template <Style style>
  [[gnu::always_inline]] static void loop(Warp& warp, const F f, Stored<R>* out, const Stored<A>*... in) {
    if constexpr (style == Style::vector) {
      assign(warp, out, [=](u32 lane) { return stored<R>(f(static_cast<A>(in[lane])...)); });
    } else {
      for_each_lane(warp.mask, [&](u32 lane) { out[lane] = stored<R>(f(static_cast<A>(in[lane])...)); });
    }
  }
};

}  // namespace cuwhy::cpu
