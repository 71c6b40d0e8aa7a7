#include "causes/coverage_findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <regex>

#include "causes/array_map.h"
#include "causes/guard_causes.h"
#include "causes/wording.h"
#include "facts/foreign.h"
#include "support/text.h"

namespace cuwhy::causes {
namespace {

using plan::Shortfall;
using report::Finding;

constexpr uint32_t most_threads_in_block = 1024, most_blocks_in_y_or_z = 65535, longest_kernel_lines = 200;
constexpr size_t longest_line = 400;

class Wording {
 public:
  Wording(const IndexedLaunch& launch, const facts::Omission& omission)
      : launch_(launch),
        places_(launch.places),
        omission_(omission),
        finding_{.kind = "incomplete-coverage", .place = places_.of_call(omission.launch.call)},
        kernel_(short_name(omission.launch.kernel)),
        name_(parameter_phrase(places_, omission.launch, omission.parameter, finding_)) {}

  std::optional<Finding> of_short_launch() {
    const int32_t base = launch_.base_of(omission_.parameter, omission_.array);
    const plan::Range bytes = launch_.bytes_of(base, omission_.array);
    const Shortfall shortfall = find_shortfall(launch_.formulas, launch_.footprint, base, bytes).value();
    const ArrayUse use = {launch_, omission_.array, bytes, shortfall.access};
    std::vector<char> axes;
    for (const Shortfall::Axis& axis : shortfall.axes) {
      axes.push_back("xyz"[axis.variable % 3]);
      note_bound(axis);
    }
    finding_.message = fmt::format("kernel `{}` is launched with too few threads in {} to write all of {}", kernel_,
                                   fmt::join(axes, " and "), name_);
    note_consumer("the part that it misses");
    finding_.map = draw_map(use, shortfall.guards);
    if (use.can_overrun(rooms_of(shortfall.guards), shortfall.variables) == plan::Answer::yes) {
      guard_beyond_array(use, shortfall).put_into(finding_);
    } else {
      finding_.help = larger_launch(shortfall);
      if (use.access().guards.empty()) finding_.help += "; and move the store under the guard";
    }
    return std::move(finding_);
  }

  std::optional<Finding> of_empty_kernel() {
    const std::string body = kernel_body();
    if (!body.empty() && body.find(';') == std::string::npos) return std::nullopt;
    finding_.message = fmt::format("kernel `{}` writes nothing to {}", kernel_, name_);
    note_consumer("it");
    const char* start = "the compiler reduced the kernel to nothing";
    if (const auto shared = file_scope_shared_in(body)) {
      const auto& [variable, place] = *shared;
      Verdict{"empty-kernel",
              fmt::format("{}: it depends on `{}`, declared __shared__{}, which no thread sets; what the host assigns "
                          "to it never reaches the device",
                          start, variable, where(place, "source", finding_)),
              fmt::format("declare `{}` __constant__ and set it with cudaMemcpyToSymbol, or pass it as an argument",
                          variable)}
          .put_into(finding_);
    } else {
      Verdict{"empty-kernel",
              fmt::format("{}: either its results go only to local variables and parameters, or a condition before its "
                          "stores is never true or uses a variable that is never set",
                          start),
              fmt::format("store the results through {}, and set every variable that the kernel tests", name_)}
          .put_into(finding_);
    }
    return std::move(finding_);
  }

 private:
  // The guard's room, counted in steps of the finest index in it.
  void note_bound(const Shortfall::Axis& axis) {
    const plan::Term finest = axis.guard.room.terms[0];
    const int64_t bound = axis.guard.room.constant / -finest.coefficient + 1;
    const int64_t spare = range_of(axis.guard.room, launch_.footprint.variables).low / -finest.coefficient;
    const bool is_block = axis.variable < plan::block_variable(0);
    finding_.notes.push_back(fmt::format(
        "the {} spans {} in {}, and {} allows {}", is_block ? "block" : "grid",
        counted(bound - spare, finest.variable < plan::block_variable(0) ? "thread" : "block"),
        "xyz"[axis.variable % 3], launch_.guard_phrase(axis.guard), launch_.number_phrase(bound, axis.guard.limit)));
    if (const facts::SourceLine& line = launch_.formulas.lines[axis.guard.line]; line.line != 0)
      finding_.related.push_back({"guard", places_.of_line(line)});
  }

  void note_consumer(const char* what) {
    const facts::Call& consumer = omission_.consumer;
    finding_.notes.push_back(fmt::format("{} is {}", name_, array_phrase(places_, omission_.array, finding_)));
    const std::string use = !consumer.kernel.empty() ? fmt::format("read by kernel `{}`", short_name(consumer.kernel))
                            : consumer.api.find("Free") != std::string::npos ? "freed"
                                                                             : "copied by " + consumer.api;
    finding_.notes.push_back(fmt::format("{} is then {}{}, {}", what, use,
                                         where(places_.of_call(consumer), "consequence", finding_),
                                         omission_.held_values ? "as it was before the launch" : "still unwritten"));
    add_launch(places_, omission_.launch, finding_);
  }

  std::string larger_launch(const Shortfall& shortfall) const {
    const int32_t base = launch_.formulas.accesses[shortfall.access].base;
    // Blocks that are idle for this array may have work in another.
    const bool may_shrink = std::ranges::all_of(launch_.formulas.accesses, [&](const plan::Formulas::Access& access) {
      return access.base == base || access.direction == facts::Direction::read;
    });
    facts::Dim3 grid = omission_.launch.grid, block = omission_.launch.block;
    plan::Wide threads = 1;
    for (int axis = 0; axis < 3; axis++) {
      const uint32_t blocks = shortfall.variables[plan::block_variable(axis)].high + 1;
      grid[axis] = may_shrink ? blocks : std::max(blocks, grid[axis]);
      block[axis] = shortfall.variables[plan::thread_variable(axis)].high + 1;
      threads *= block[axis];
    }
    for (const Shortfall::Axis& axis : shortfall.axes) {
      const plan::Variable blocks = plan::block_variable(axis.variable % 3);
      if (axis.variable != blocks && launch_.footprint.accesses[shortfall.access].offset->coefficient(blocks) == 0 &&
          (threads > most_threads_in_block || grid[axis.variable] > 1))
        return fmt::format(
            "the index leaves out the block: make it `blockIdx.{0} * blockDim.{0} + threadIdx.{0}`, and launch enough "
            "blocks",
            "xyz"[axis.variable]);
    }
    if (threads > most_threads_in_block)
      return "a block has at most 1,024 threads: let each loop over the elements, in steps of `blockDim`";
    if (std::max(grid[1], grid[2]) > most_blocks_in_y_or_z)
      return fmt::format(
          "a grid of {} blocks would do, but y and z end at 65,535: put the long axis in x, or loop over it",
          coordinates(grid, grid));
    if (block != omission_.launch.block)
      return fmt::format("launch a grid of {} with blocks of {} threads", coordinates(grid, grid),
                         coordinates(block, block));
    return fmt::format("launch a grid of {} blocks, rounding up along each axis: `(size + block - 1) / block`",
                       coordinates(grid, grid));
  }

  // From its opening brace to the matching one; empty without the source.
  std::string kernel_body() const {
    std::string body;
    int depth = 0;
    report::Place place = places_.of_line(omission_.launch.definition);
    for (uint32_t read = 0; read < longest_kernel_lines && place.line != 0; read++, place.line++)
      for (const char character : places_.source_line(place) + " ") {
        depth += character == '{';
        if (depth > 0) body += character;
        if (character == '}' && --depth == 0) return body;
      }
    return "";
  }

  std::optional<std::pair<std::string, report::Place>> file_scope_shared_in(const std::string& body) const {
    const std::regex declaration(R"(^(?:static |extern |__device__ )*__shared__ [^;=\[]*?(\w+) *[;\[])");
    for (report::Place place = places_.of_line(omission_.launch.definition); place.line > 1;) {
      place = {place.file, place.line - 1};
      const std::string line = places_.source_line(place).substr(0, longest_line);
      if (std::smatch match; std::regex_search(line, match, declaration) && body.find(match[1]) != std::string::npos)
        return std::pair(match[1].str(), place);
    }
    return std::nullopt;
  }

  const IndexedLaunch& launch_;
  Places& places_;
  const facts::Omission& omission_;
  Finding finding_;
  std::string kernel_, name_;
};

}  // namespace

std::optional<Finding> coverage_finding(Places& places, const std::vector<facts::Fact>& facts,
                                        const facts::Omission& omission) {
  const facts::Indexing* indexing = find_indexing(facts, omission.indexing);
  const facts::SourceLine& definition = omission.launch.definition;
  const bool is_foreign = definition.line != 0 ? facts::is_foreign_source(definition.file)
                                               : places.is_library_call(omission.launch.call.stack);
  if (!indexing || is_foreign) return std::nullopt;
  const IndexedLaunch launch(places, omission.launch, *indexing);
  Wording wording(launch, omission);
  return launch.formulas.is_empty ? wording.of_empty_kernel() : wording.of_short_launch();
}

bool follows_from(const facts::AccessFault& fault, const facts::Omission& omission) {
  return fault.kind == facts::AccessFault::Kind::uninitialized_read && fault.array &&
         fault.array->address == omission.array.address && !omission.held_values;
}

}  // namespace cuwhy::causes
