// What the libraries inside a program tell the launcher. Each fact stands on its own, since the program may die after
// any of them. Symbols, source and wording of places are the launcher's work.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace cuwhy::facts {

// For one of Python's, `binary` is the source file and `address` the line.
struct Frame {
  std::string binary;
  uint64_t address = 0;  // of the call instruction, as the file's own headers count
  std::string function;  // Python's only
  bool is_python() const { return !function.empty(); }
  bool operator==(const Frame&) const = default;
};
using Stack = std::vector<Frame>;  // innermost first

// What Python passes for one parameter of a kernel.
struct Argument {
  enum class Kind { other, array, address, scalar, bytes, host_array };
  Kind kind = Kind::other;
  std::string name;   // the parameter's, where the package knows it
  std::string dtype;  // "float32"
  uint32_t item_size = 0;
  bool has_shape = false;
  std::vector<int64_t> shape, strides;  // the strides are in bytes, and empty if it is contiguous or they are unknown
  std::string origin;                   // "drv.In", "prepare", or a Python type such as "int"
  uint64_t offset = 0, size = 0;        // of the bytes that are passed; the offset is in a packed buffer
};

struct Passed {
  std::string package;              // "CuPy"
  bool is_compiled_to_fit = false;  // the package compiles the kernel for the types that it is given
  std::string source;               // a file with the text that the kernel was compiled from, if known
  std::vector<Argument> arguments;
};

struct Call {
  std::string api;  // as the program called it: "cudaMalloc"
  Stack stack;
  std::string kernel;  // the symbol of the one that it launches, if any
  std::optional<Passed> passed;
};

struct SourceLine {
  std::string file;
  uint32_t line = 0, column = 0;
  auto operator<=>(const SourceLine&) const = default;
};

enum class Memory {
  device,
  managed,
  pinned,
  registered,
  stream_ordered,
  graph,            // owned by a graph's allocation node
  virtual_mapping,  // cuMemMap
  imported,         // from another process or API, or known only to the driver
  array,            // a CUDA array; its address is the handle
  global_variable,
  constant_variable,
  shared_variable,
  dynamic_shared,
  all_shared,  // the whole of a block's shared memory
  local_variable,
  local_frame,  // all of a function's local arrays
  heap,         // from malloc in a kernel
  host_heap,
  host_static,
  host_local,
  host_stand_in,  // what the name of a __device__ variable means on the host
};

struct Array {
  Memory memory = Memory::device;
  uint64_t address = 0, size = 0;
  uint64_t pitch = 0, row_bytes = 0;  // of a pitched allocation
  std::string name;                   // a variable's symbol
  std::optional<Call> allocation, free;
};

using Dim3 = std::array<uint32_t, 3>;

struct Launch {
  std::string kernel;  // its symbol
  SourceLine definition;
  Dim3 grid = {}, block = {};
  uint32_t shared_bytes = 0;
  std::vector<uint64_t> arguments;  // the first 8 bytes of each
  Call call;
};

// Where in a kernel's arguments a pointer was.
struct Parameter {
  uint32_t index = 0, offset = 0;
  bool in_struct = false;
};

enum class Direction { read, write, update };

// The threads that failed at one site.
struct Threads {
  uint64_t count = 0;  // 0 where the grid was too large to tell them apart
  Dim3 first_block = {}, first_thread = {};
  Dim3 lowest = {}, highest = {};  // their box, in coordinates over the whole grid
};

// The other side of a race, or of a barrier or warp-wide instruction at which threads do not meet.
struct Counterpart {
  enum class Distance { warp, block, grid };
  enum class Manner { plain, atomic, narrow_atomic, volatile_shared };
  std::vector<SourceLine> lines, branch;  // `branch` is where the threads part
  Direction direction = Direction::read;
  Distance distance = Distance::warp;
  Manner manner = Manner::plain, own_manner = Manner::plain;
  std::optional<Dim3> block, thread;  // unless the shadow has lost them
  Dim3 own_block = {}, own_thread = {};
  uint64_t address = 0;                  // on which those two met
  uint32_t mask = 0, missing_lanes = 0;  // of a warp-wide instruction
  bool has_fences = false;
};

// What threads of a kernel did wrong at one site. The details are those of the first launch that failed there.
struct AccessFault {
  enum class Kind {
    out_of_bounds,
    misaligned,
    use_after_free,
    invalid_pointer,
    host_pointer,  // up to here, the accesses were suppressed
    uninitialized_read,
    uninitialized_value,
    data_race,
    barrier_divergence,
    warp_mask,
  };
  Kind kind = Kind::out_of_bounds;
  Launch launch;
  uint64_t launch_serial = 0;
  std::vector<SourceLine> lines;  // the access, then the calls that it was inlined into
  std::string function;           // the symbol of the kernel or device function
  Direction direction = Direction::read;
  uint32_t width = 0;
  std::optional<Parameter> parameter;
  bool loaded_pointer = false;
  std::optional<Array> array;
  std::optional<Array> victim;  // another array in which accesses landed
  std::string host_region;      // "the heap", for a host pointer
  uint64_t lowest_address = 0, highest_address = 0;
  uint64_t accesses = 0, later_accesses = 0;
  Threads threads;
  uint64_t indexing = 0;  // the id of its launch's
  bool ended = false;     // the kernel faulted without end and was stopped
  std::optional<Counterpart> counterpart;
  bool only_staged = false;  // an unset value went into shared or local memory, which is no fault until it is used
  bool only_copied = false;  // it was stored as it was loaded
  bool as_address = false;   // an unset value was used as one
};

// A copy's buffer on a thread's stack. Only debug information tells which variable that is.
struct LocalBuffer {
  Frame frame;
  int64_t offset = 0;  // from the frame's top
  uint64_t bytes = 0;
  bool leaves_frame = false;  // if not, it is a finding only if it leaves its variable
};

// A mistake in a call of the CUDA API, or in what it was given.
struct CallFault {
  std::string kind, message, help;
  Call call;
  std::vector<std::string> notes;
  std::optional<Array> array;
  std::optional<Launch> launch;
  std::optional<Parameter> parameter;  // the message says "{parameter}" for it
  std::optional<Call> consequence;     // where the program went on regardless
  std::optional<SourceLine> inner;     // the place in the text that the call loads
  uint64_t count = 1;
  bool only_after_crash = false;
  bool users_only = false;      // no finding if a library made the call: they probe, and handle what fails
  std::optional<Call> earlier;  // the other side of a race; its place ends the last note
  std::optional<LocalBuffer> local;
};

// A launch's arguments and its kernel's parameters, once for each place and set of types.
struct Binding {
  struct Slot {
    enum class Kind { unknown, integer, floating, aggregate };  // as the PTX declares it
    Kind kind = Kind::unknown;
    uint32_t offset = 0, size = 0;
    bool holds_address = false;  // 8 bytes from its argument on; for launches that are not Python's
  };
  // The kernel indexes a view as if it were contiguous.
  struct StrideConflict {
    uint32_t parameter = 0;
    SourceLine access;
  };
  Launch launch;
  std::vector<Slot> slots;
  std::optional<uint64_t> packed_bytes;
  std::vector<uint64_t> passed_words;  // the first 8 bytes of each of Passed::arguments
  std::vector<StrideConflict> stride_conflicts;

  uint64_t parameter_bytes() const { return slots.empty() ? 0 : slots.back().offset + slots.back().size; }
};

// A line for the summary, on what could not be checked.
struct Limitation {
  std::string message;
};

// How one launch indexes its arrays. Other facts refer to it by its id.
struct Indexing {
  std::string formulas;          // plan::Formulas
  std::vector<uint64_t> values;  // plan::LaunchInputs::values
  // For each base of the formulas; empty unless it is an argument that points into a known array.
  std::vector<uint64_t> pointers;
  std::vector<Array> arrays;
};

// Bytes that a launch should have written and did not have been read or copied.
struct Omission {
  Launch launch;
  uint64_t indexing = 0;
  Parameter parameter;
  Array array;
  Call consumer;
  bool held_values = false;  // from before the launch
};

struct Leak {
  Array first;
  uint64_t count = 0, bytes = 0;
};

// Said once for each kernel that is launched without all its checks.
struct UncheckedKernel {
  std::string kernel, reason;
  bool partly = false;
};

struct Obstacle {
  std::string message, remedy;
  SourceLine line;
  Stack stack;
};

// All that decides which code the driver loads.
struct Machine {
  uint32_t sm = 0, cuda = 0;
  std::map<std::string, std::string> variables;  // of the environment
};

// The driver has no code to run. A status of 0 stands for the start of a runtime whose loads cannot be seen.
struct LoadFailure {
  Call call;
  int status = 0;
  Machine machine;
};

// The device had no memory left.
struct Exhaustion {
  Call call;
  uint64_t wanted_bytes = 0, free_bytes = 0, total_bytes = 0;
  uint64_t held_bytes = 0;    // by this process
  std::vector<Leak> holders;  // the calls that allocated most of that
};

// A thread is, or was, in the driver's PTX compiler for long.
struct Compilation {
  Call call;
  bool is_ours = false;    // an instrumented copy, which a bare run would not compile
  uint64_t ptx_bytes = 0;  // if it was loaded as text
  double seconds = 0;
  bool has_ended = false;
  Machine machine;
  std::vector<std::string> binaries;  // all that the process has loaded
};

// A call has not returned for a while. It is withdrawn once it does.
struct Wait {
  Call call;
  double seconds = 0;
  std::vector<Launch> unfinished;
};

// Where threads of a kernel wait in vain.
struct Waiting {
  enum class For { poll, mbarrier, load, nothing, warp, barrier, cluster };
  For what = For::poll;
  std::vector<SourceLine> lines;  // innermost first
  auto operator<=>(const Waiting&) const = default;
};

struct Waiters {
  Waiting where;
  uint64_t threads = 0, blocks = 0;
  Dim3 first_block = {}, first_thread = {};
};

// No thread of a kernel on the CPU device could get any further, so it was ended.
struct Deadlock {
  Launch launch;
  std::vector<Waiters> waiters;  // sorted by `where`
  uint64_t unstarted_blocks = 0;
};

struct Withdrawn {};

// A later fact with the same id takes the place of the earlier one.
struct Fact {
  uint64_t id = 0;
  std::variant<Withdrawn, Binding, Limitation, AccessFault, CallFault, Leak, UncheckedKernel, Obstacle, LoadFailure,
               Exhaustion, Indexing, Omission, Compilation, Wait, Deadlock>
      what;
};

// One line of JSON, with its newline.
std::string encode(const Fact& fact);
// Nothing for a line that is cut short.
std::optional<Fact> decode(std::string_view line);

Passed decode_passed(std::string_view json);

}  // namespace cuwhy::facts
