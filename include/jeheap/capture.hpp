#pragma once

#include <cstdint>
#include <filesystem>
#include <jeheap/error.hpp>
#include <jeheap/profile.hpp>
#include <map>
#include <optional>
#include <string>

// Profiles the calling process. jemalloc is found at run time: linked, static, preloaded, or prefixed with `je_` or
// `_rjem_`. Every call is safe from any thread and in a forked child, though not in a signal handler. None resets the
// profiler, and what they allocate stays out of the profile.
namespace jeheap {
inline namespace v1 {

/// What a dump records besides the heap.
struct CaptureOptions {
  /// Stored with the dump, and read back in `Profile::metadata`.
  std::map<std::string, std::string> labels = {};
  /// Also record when the live samples were allocated, for `TopRow::ages`. That takes the calling thread some tens of
  /// milliseconds for each GiB of heap, and stops no other. Where it cannot be done, a warning says why.
  bool ages = false;
};

/// The heap as it is now, with the time, pid, host, build ids and the allocator's own figures. It needs /proc, but no
/// writable file system. Throws `Error`, with the text of `status()`, if it could not show the heap.
JEHEAP_API Profile snapshot(const CaptureOptions& options = {});

/// The same as a dump that jeprof reads too. The file is either whole or not there. It works even from a
/// `new_handler`, when nothing more can be allocated, if `path` and `options` were made beforehand.
JEHEAP_API void dump(const std::filesystem::path& path, const CaptureOptions& options = {});

/// What `dump` would write.
JEHEAP_API std::string dump_to_string(const CaptureOptions& options = {});

/// Whether this process can be profiled. It is true if so.
struct Status {
  std::optional<ErrorCode> problem;   ///< Empty if there is none.
  std::string message;                ///< The cause and its remedy, or a summary if there is no problem.
  std::string jemalloc_version;       ///< Empty if there is no jemalloc.
  std::uint64_t sample_interval = 0;  ///< The mean bytes between samples; 0 if profiling is off.

  /// Whether there is no problem.
  explicit operator bool() const { return !problem; }
};

/// It takes no dump, and writes nothing.
JEHEAP_API Status status();

/// Also tries writing a dump's worth of bytes beside `dump_path`, and removes them.
JEHEAP_API Status status(const std::filesystem::path& dump_path);

/// An allocation is sampled only if sampling is on both for the process and for its thread.
enum class SamplingScope { process, thread };

/// Turns new samples on or off, and returns the old setting. Earlier samples stay in dumps until they are freed.
/// Throws `Error` if profiling was not enabled at start-up.
JEHEAP_API bool set_sampling(bool on, SamplingScope scope = SamplingScope::process);

/// Sets sampling until the end of the scope, and then puts back what it found. Guards must nest, and one for a thread
/// must end on that thread.
class JEHEAP_API SamplingGuard {
 public:
  /// Throws as `set_sampling` does.
  explicit SamplingGuard(bool on, SamplingScope scope = SamplingScope::process);
  SamplingGuard(const SamplingGuard&) = delete;
  SamplingGuard& operator=(const SamplingGuard&) = delete;
  ~SamplingGuard();

 private:
  SamplingScope scope_;
  bool was_on_;
};

/// Replaces jemalloc's unwinder from now on. Against libgcc's, that is many times cheaper for each sample and cannot
/// deadlock with a JIT compiler. Despite the name it installs jeheap's own stack walker, since libunwind keeps two
/// descriptors, and uses those numbers even after the host has closed and reused them. The walker needs x86-64 or
/// aarch64, and glibc 2.35; elsewhere jemalloc's unwinder stays, as `status()` then says. Throws `Error` if jemalloc
/// is older than 5.3.
JEHEAP_API void use_libunwind();

}  // namespace v1
}  // namespace jeheap
