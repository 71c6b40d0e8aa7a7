#include "ptx/special_registers.h"

#include <array>
#include <charconv>

namespace cuwhy::ptx {
namespace {

using enum SpecialRegister::Varies;

constexpr auto kRegisters = std::to_array<SpecialRegister>({
    {"%tid", Type::u32, by_thread, 10, 10, true, 0, 16},
    {"%ntid", Type::u32, by_block, 10, 10, true, 0, 16},
    {"%ctaid", Type::u32, by_block, 10, 10, true, 0, 16},
    {"%nctaid", Type::u32, by_block, 10, 10, true, 0, 16},
    {"%laneid", Type::u32, by_thread, 13, 10},
    {"%warpid", Type::u32, over_time, 13, 10},
    {"%nwarpid", Type::u32, by_block, 20, 20},
    {"%smid", Type::u32, over_time, 13, 10},
    {"%nsmid", Type::u32, by_block, 20, 20},
    {"%gridid", Type::u64, by_block, 10, 10, false, 0, 16},
    {"%is_explicit_cluster", Type::pred, by_block, 78, 90},
    {"%clusterid", Type::u32, by_block, 78, 90, true},
    {"%nclusterid", Type::u32, by_block, 78, 90, true},
    {"%cluster_ctaid", Type::u32, by_block, 78, 90, true},
    {"%cluster_nctaid", Type::u32, by_block, 78, 90, true},
    {"%cluster_ctarank", Type::u32, by_block, 78, 90},
    {"%cluster_nctarank", Type::u32, by_block, 78, 90},
    {"%lanemask_eq", Type::u32, by_thread, 20, 20},
    {"%lanemask_le", Type::u32, by_thread, 20, 20},
    {"%lanemask_lt", Type::u32, by_thread, 20, 20},
    {"%lanemask_ge", Type::u32, by_thread, 20, 20},
    {"%lanemask_gt", Type::u32, by_thread, 20, 20},
    {"%clock", Type::u32, over_time, 10, 10},
    {"%clock_hi", Type::u32, over_time, 50, 20},
    {"%clock64", Type::u64, over_time, 20, 20},
    {"%pm#", Type::u32, over_time, 13, 10, false, 4},
    {"%pm#", Type::u32, over_time, 30, 20, false, 8},
    {"%pm#_64", Type::u64, over_time, 40, 50, false, 8},
    {"%envreg#", Type::b32, by_block, 21, 10, false, 32},
    {"%globaltimer", Type::u64, over_time, 31, 30},
    {"%globaltimer_lo", Type::u32, over_time, 31, 30},
    {"%globaltimer_hi", Type::u32, over_time, 31, 30},
    {"%reserved_smem_offset_begin", Type::b32, by_block, 76, 80},
    {"%reserved_smem_offset_end", Type::b32, by_block, 76, 80},
    {"%reserved_smem_offset_cap", Type::b32, by_block, 76, 80},
    {"%reserved_smem_offset_#", Type::b32, by_block, 76, 80, false, 2},
    {"%total_smem_size", Type::u32, by_block, 41, 20},
    {"%aggr_smem_size", Type::u32, by_block, 81, 90},
    {"%dynamic_smem_size", Type::u32, by_block, 41, 20},
    {"%current_graph_exec", Type::u64, by_block, 80, 50},
});

bool is_member(const SpecialRegister& family, std::string_view name) {
  const size_t mark = family.name.find('#');
  if (!name.starts_with(family.name.substr(0, mark))) return false;
  unsigned number = 0;
  const auto [rest, error] = std::from_chars(name.begin() + mark, name.end(), number);
  return error == std::errc() && number < family.count &&
         std::string_view(rest, name.end()) == family.name.substr(mark + 1);
}

}  // namespace

std::span<const SpecialRegister> special_registers() { return kRegisters; }

const SpecialRegister* find_special_register(std::string_view name) {
  name = name.substr(0, name.find('.'));
  for (const SpecialRegister& special : kRegisters) {
    if (special.count ? is_member(special, name) : special.name == name) return &special;
  }
  return nullptr;
}

}  // namespace cuwhy::ptx
