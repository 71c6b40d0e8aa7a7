// Lets generated code name a function's parameter types without reading C.
#pragma once

#include <tuple>
#include <type_traits>

namespace cuwhy {

template <class Function>
struct Signature;

template <class Result, class... Parameter>
struct Signature<Result(Parameter...)> {
  using Parameters = std::tuple<Parameter...>;
};

template <class Function, size_t index>
using ParameterOf = std::tuple_element_t<index, typename Signature<Function>::Parameters>;

template <class A, class B>
constexpr bool same_parameters = std::is_same_v<typename Signature<A>::Parameters, typename Signature<B>::Parameters>;

}  // namespace cuwhy
