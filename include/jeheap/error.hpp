#pragma once

#include <jeheap/export.hpp>
#include <stdexcept>
#include <string_view>

namespace jeheap {
inline namespace v1 {

/// Why a call failed. A code keeps its number and meaning; later versions may add codes.
enum class ErrorCode {
  invalid_argument = 1,  ///< The call asks for something that makes no sense.
  io = 2,                ///< A file could not be read or written.
  not_a_profile = 3,     ///< The input is in no format that jeheap knows.
  malformed = 4,         ///< The input is a profile, but damaged.
  truncated = 5,         ///< The input ends early.
  too_large = 6,         ///< The input passes a limit in `LoadOptions`.
  missing_metric = 7,    ///< The profile does not record the metric asked for.
  different_builds = 8,  ///< Frames of two builds cannot be matched, for want of names.
  unsupported = 9,       ///< The input needs a later jeheap, or the output format cannot hold the profile.

  // Why a process cannot be profiled. An unwritable path is `io`.
  no_jemalloc = 10,
  not_serving_malloc = 11,       ///< jemalloc is loaded, but `malloc` is another allocator's.
  built_without_profiling = 12,  ///< jemalloc was configured without `--enable-prof`.
  profiling_off = 13,            ///< The process did not start with `prof:true`.
  sampling_inactive = 14,
  short_write = 15,  ///< The disk is full, or a limit on file size was reached.
  blind = 16,        ///< A leak check could have missed leaks, for a reason not listed above.

  // Why another process cannot be read. One that would be stopped for too long is `too_large`.
  no_process = 17,     ///< There is no such process, or it ended meanwhile.
  not_permitted = 18,  ///< We may not trace it, or something else already does.

  out_of_memory = 19,  ///< Only the C interface gives this, where C++ throws `std::bad_alloc`.
};

/// The one exception type that jeheap throws. `what()` names the file, the line, the cause and the remedy, where each
/// applies, and is safe to print on a terminal.
class JEHEAP_API Error : public std::runtime_error {
 public:
  /// Control characters in the message are escaped.
  Error(ErrorCode code, std::string_view message);
  /// For programs to test, as the message may change.
  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace v1
}  // namespace jeheap
