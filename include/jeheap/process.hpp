#pragma once

#include <chrono>
#include <filesystem>
#include <jeheap/error.hpp>
#include <jeheap/profile.hpp>
#include <string>
#include <vector>

// Part of `jeheap-symbolize`. Reads the heap of another process, or of a core file, on x86-64 or aarch64. The process
// needs jemalloc 5.2 or 5.3 with `prof:true`, and nothing of ours. An input is `pid:N`, or the path of a core.
//
// A running process is stopped while its profiler's tables are copied, by a thread that runs for the length of that.
// Nothing is written to it or run in it, and it runs on if the caller is killed. As after any debugger's visit, a call
// such as `epoll_wait` may return EINTR in it.
namespace jeheap {
inline namespace v1 {

/// How long to stop the process, and where a core's files are.
struct ProcessOptions {
  /// A read that would stop the process for longer is refused, or goes without ages if that is enough.
  std::chrono::milliseconds max_pause = std::chrono::seconds(5);
  /// Whether to record when the live samples were allocated, for `TopRow::ages`.
  bool ages = true;
  /// For a core whose files are not at their own paths, as in `SymbolizerOptions`. jemalloc's own file is needed.
  std::vector<std::filesystem::path> binaries = {};
  std::filesystem::path sysroot = {};  ///< The root of the file system that the process saw.
};

/// Whether the input starts with `pid:`, or is a core file.
JEHEAP_API bool is_process(const std::string& input);

/// The counts that `prof.dump` would give, with build ids and `Metadata::memory`. Symbolize it as any dump. Throws
/// `Error`, with the remedy, unless jemalloc's structures agree with each other. Of a damaged core it returns what can
/// be read, with the warning `heap_damaged`.
JEHEAP_API Profile load_process(const std::string& input, const ProcessOptions& options = {});

/// The same as a dump that jeprof reads too. The file is either whole or not there.
JEHEAP_API void dump_process(const std::string& input, const std::filesystem::path& path,
                             const ProcessOptions& options = {});

}  // namespace v1
}  // namespace jeheap
