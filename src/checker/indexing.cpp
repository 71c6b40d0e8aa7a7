#include "checker/indexing.h"

#include "facts/channel.h"

namespace cuwhy::checker {

plan::LaunchInputs inputs_of(const LaunchRecord& launch) {
  return plan::inputs_of(formulas_of(launch), launch.shape.grid, launch.shape.block,
                         [&](uint32_t parameter, uint32_t offset) { return launch.word_at(parameter, offset); });
}

const LaunchRecord::Pointer* pointer_of(const LaunchRecord& launch, const plan::Formulas::Base& base) {
  if (base.kind != plan::Formulas::Base::Kind::argument) return nullptr;
  for (const LaunchRecord::Pointer& pointer : launch.pointers)
    if (pointer.parameter.index == base.parameter && pointer.parameter.offset == base.offset)
      return pointer.allocation ? &pointer : nullptr;
  return nullptr;
}

uint64_t send_indexing(const LaunchRecord& launch) {
  if (!launch.checked) return 0;
  // The faults of one launch are described one after another.
  [[gnu::tls_model("initial-exec")]] thread_local uint64_t last_serial = 0, last_id = 0;
  if (launch.serial == last_serial) return last_id;
  facts::Indexing indexing = {to_text(formulas_of(launch)), inputs_of(launch).values};
  for (const plan::Formulas::Base& base : formulas_of(launch).bases) {
    const LaunchRecord::Pointer* pointer = pointer_of(launch, base);
    indexing.pointers.push_back(pointer ? pointer->value : 0);
    indexing.arrays.push_back(pointer ? pointer->allocation->as_fact() : facts::Array());
  }
  last_serial = launch.serial;
  last_id = facts::new_id();
  facts::send({last_id, std::move(indexing)});
  return last_id;
}

}  // namespace cuwhy::checker
