#pragma once

#include <string_view>
#include <vector>

#include "image/elf.h"
#include "target/arch.h"

namespace cuwhy::image {

// A variable that only libcudadevrt has.
inline constexpr std::string_view kDeviceRuntimeMark = "__CNPRT_VERSION_NUMBER__";

// Machine code for one GPU, as an ELF file. It points into the bytes that it was parsed from.
class Cubin {
 public:
  static Result<Cubin> parse(std::string_view bytes);

  const Elf& elf() const { return elf_; }

  // A cubin does not record the suffix `f`; only a fat binary's entry does.
  target::Arch arch() const;

  // The capability that its PTX was written for.
  uint32_t source_sm() const;

  // The release of the toolkit that built it: 12040 for CUDA 12.4; 0 if it does not say.
  uint32_t toolkit() const;

  std::vector<std::string_view> kernels() const;

  // Whether it is part of libcudadevrt, which nvcc offers to every -rdc link.
  bool is_device_runtime() const;

 private:
  explicit Cubin(Elf elf) : elf_(std::move(elf)) {}
  bool has_old_abi() const { return elf_.header().e_ident[EI_ABIVERSION] < 8; }
  std::string_view note() const;
  Elf elf_;
};

}  // namespace cuwhy::image
