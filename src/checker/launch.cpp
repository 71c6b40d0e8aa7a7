#include "checker/launch.h"

#include <fmt/format.h>

#include <cstring>

#include "checker/arguments.h"
#include "checker/coverage.h"
#include "checker/failures.h"
#include "checker/launch_limits.h"
#include "checker/memory.h"
#include "checker/streams.h"
#include "checker/strides.h"
#include "checker/textures.h"
#include "checker/tracking.h"
#include "checker/unchecked.h"
#include "facts/channel.h"
#include "support/text.h"

namespace cuwhy::checker {
namespace {

constexpr uint32_t launches_between_collections = 512;

// Gives whether the arguments fit the parameters, as far as that can be told.
bool copy_arguments(LaunchRecord& record, Arguments arguments) {
  const auto parameters = record.parameters();
  record.arguments.assign(parameters.empty() ? 0 : parameters.back().offset + parameters.back().size, '\0');
  if (arguments.pointers) {
    for (size_t index = 0; index < parameters.size(); index++) {
      if (!arguments.pointers[index]) return false;
      std::memcpy(&record.arguments[parameters[index].offset], arguments.pointers[index], parameters[index].size);
    }
    return !arguments.extra;
  }
  const std::string_view buffer = packed_buffer(arguments);
  buffer.copy(record.arguments.data(), record.arguments.size());
  return parameters.empty() || buffer.size() - record.arguments.size() < 16;
}

// Gives whether all were found.
bool find_bounds(LaunchRecord& record) {
  bool all_found = true;
  for (const gpu::LoweredKernel::Pointer& pointer : record.checked->layout->pointers) {
    const uint64_t value = record.word_at(pointer.parameter, pointer.offset);
    const bool is_pythons = is_array(record.call, pointer.parameter);
    auto [allocation, bounds] = allocations().bounds_of(value, is_pythons);
    if (!allocation) {
      allocation = ask_driver_about(value);
      if (allocation) bounds = {static_cast<int64_t>(allocation->address), static_cast<int64_t>(allocation->end())};
    }
    if (value % pointer.alignment != 0) bounds = {gpu::unknown_low, gpu::unknown_high};
    all_found &= bounds.high != gpu::unknown_high;
    record.pointers.push_back(
        {{pointer.parameter, pointer.offset, !is_pythons && record.parameters()[pointer.parameter].size > 8},
         value,
         std::move(allocation),
         bounds});
  }
  return all_found;
}

Result<void> send_checked(const std::shared_ptr<LaunchRecord>& record, Context& context, Arguments arguments,
                          std::optional<CUstream> stream, const Send& send) {
  CheckedKernel& kernel = *record->checked;
  if (record->shape.threads_in_block() > kernel.most_threads) return failure("its block is too large");
  if (!copy_arguments(*record, arguments)) return failure("its arguments do not fit its parameters");
  Context::TableUse table;
  if (const bool all_found = find_bounds(*record); !all_found || kernel.twin->lowered.looks_up) {
    table = stream ? context.table() : Context::TableUse{context.current_table_pointer()};
    if (table.pointer == 0) return failure("the device has no room for the table of allocations");
  }
  if (kernel.twin->is_whole) context.publish_table();
  if (kernel.twin->lowered.may_recurse) context.widen_stack();
  log_launch(record, !stream);

  std::vector<uint64_t> added = {table.pointer, record->serial};
  added.reserve(added.size() + 2 * record->pointers.size());
  for (const LaunchRecord::Pointer& pointer : record->pointers)
    added.insert(added.end(), {static_cast<uint64_t>(pointer.bounds.low), static_cast<uint64_t>(pointer.bounds.high)});
  std::vector<void*> pointers;
  pointers.reserve(record->parameters().size() + 2);
  for (const auto& parameter : record->parameters()) pointers.push_back(&record->arguments[parameter.offset]);
  pointers.push_back(added.data());
  const auto send_twin = [&](CheckedKernel& twin) {
    update_attributes(twin);
    if (stream) update_constants(*twin.twin, *stream);
    for (const LaunchRecord::Pointer& pointer : record->pointers) note_write_through(pointer.allocation.get());
    return send(twin.function, {pointers.data()});
  };
  CUresult status = CUDA_ERROR_UNKNOWN;
  if (std::optional<TrackedLaunch> tracked = track(*record, context, stream)) {
    pointers.push_back(&tracked->header);
    status = send_twin(*tracked->kernel);
    status == CUDA_SUCCESS ? remember(*record, tracked->needs) : assume_outputs_written(*record);
    if (status != CUDA_SUCCESS) {
      status = with_room([&] { return send_twin(kernel); });
      if (status == CUDA_SUCCESS) note_untracked(*record, "the driver refused to launch the copy that has them");
    }
  } else {
    status = with_room([&] { return send_twin(kernel); });
  }
  if (status != CUDA_SUCCESS)
    return failure("the driver refused its instrumented copy with " + Call().describe(status));
  if (record->serial % launches_between_collections == 0) collect_faults();
  return {};
}

void explain_failure(const Kernel* kernel, CUfunction function, const Shape& shape, CUresult status) {
  if (kernel) report_if_damaged(kernel->image.get());
  if (!kernel && blame_failed_call(reinterpret_cast<uint64_t>(function))) mark_failure_handled();
  note_work(status, {.target = reinterpret_cast<uint64_t>(function),
                     .what = kernel ? fmt::format("the launch of `{}`", short_name(kernel->name)) : "",
                     .finding = kernel && !is_fatal(status) ? report_broken_limit(kernel, shape, status) : 0});
}

// Only by the parameter's type can such a handle, which is often 0, be told from a number.
void blame_failed_objects(const LaunchRecord& record) {
  for (const uint64_t handle : failed_texture_objects()) {
    const std::vector<std::string> types = parameter_types(record.kernel->name);
    for (uint32_t index = 0; index < types.size() && types.size() == record.parameters().size(); index++)
      if (types[index] == "unsigned long long" && record.word_at(index, 0) == handle) blame_failed_call(handle);
  }
}

// Without a stream, the launch goes into a graph.
CUresult dispatch(CUfunction function, const Shape& shape, Arguments arguments, std::optional<CUstream> stream,
                  const Send& send, LaunchRef& sent) {
  const std::shared_ptr<Context> context = this_context();
  std::shared_ptr<Kernel> kernel = kernel_of(function);
  if (kernel) note_call_launches(kernel->name);
  if (kernel && !check_arguments(*kernel, shape, arguments)) return CUDA_ERROR_INVALID_VALUE;
  std::string reason = kernel ? why_filtered_out(*kernel) : "";
  if (context && kernel && reason.empty()) {
    const Result<std::shared_ptr<CheckedKernel>>& checked =
        checked_version(*kernel, *context, stream ? Purpose::launch : Purpose::graph);
    const auto record = std::make_shared<LaunchRecord>(
        LaunchRecord{0, kernel, checked.value_or(nullptr), shape, checked ? this_call() : Call()});
    const Result<void> outcome =
        checked ? send_checked(record, *context, arguments, stream, send) : failure(checked.error());
    if (outcome) {
      note_gaps(*kernel, record->checked->twin->lowered);
      sent = record;
      return CUDA_SUCCESS;
    }
    reason = outcome.error();
  }

  const CUresult status = with_room([&] { return send(function, arguments); });
  if (status != CUDA_SUCCESS) {
    explain_failure(kernel.get(), function, shape, status);
    return status;
  }
  if (!kernel) {
    note_kernel(function, nullptr, nullptr);
    kernel = kernel_of(function);
    reason = "cuwhy did not see it loaded";
  }
  prepare_unchecked(*kernel, reason.empty() ? "no context was current" : reason);
  const auto record = std::make_shared<LaunchRecord>(LaunchRecord{0, kernel, nullptr, shape, this_call()});
  copy_arguments(*record, arguments);
  log_launch(record, !stream);
  check_typed_arguments(*record);
  sent = record;
  return status;
}

}  // namespace

CUresult launch(CUfunction function, const Shape& shape, Arguments arguments, CUstream stream, const Send& send) {
  const bool captured = is_capturing(stream);
  LaunchRef record;
  const CUresult status =
      dispatch(function, shape, arguments, captured ? std::nullopt : std::optional(stream), send, record);
  if (status != CUDA_SUCCESS) return status;
  note_work(status, {Work::Kind::launch, reinterpret_cast<uint64_t>(function)});
  blame_failed_objects(*record);
  check_textures(*record);
  check_strides(*record);
  if (captured) return status;
  follow_coverage(record);
  note_launch(record, stream);
  facts::counters().launches++;
  if (!record->checked) facts::counters().unchecked_launches++;
  return status;
}

CUresult put_in_graph(CUfunction function, const Shape& shape, Arguments arguments, const Send& send,
                      LaunchRef* record) {
  LaunchRef unused;
  return dispatch(function, shape, arguments, std::nullopt, send, record ? *record : unused);
}

void note_refused_launch(const std::optional<Shape>& shape, int status) {
  note_work(status, {.what = "the launch",
                     .finding = shape && !is_fatal(status) ? report_broken_limit(nullptr, *shape, status) : 0});
}

void note_unchecked_launch(CUfunction function, const std::string& reason) {
  if (const std::shared_ptr<Kernel> kernel = kernel_of(function)) prepare_unchecked(*kernel, reason);
  note_unseen_writes();
  facts::counters().launches++;
  facts::counters().unchecked_launches++;
}

}  // namespace cuwhy::checker
