#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <jeheap/jeheap.hpp>
#include <memory>

#include <string>
#include <string_view>
#include <vector>
#if __cplusplus >= 202002L
#include <span>
#endif

namespace jeheap {
inline namespace v1 {

/// Where to look for files, and how much to spend on them.
struct SymbolizerOptions {
  /// Copies of programs and libraries, or their debug files, under any names. Each is matched to its module by content.
  std::vector<std::filesystem::path> binaries = {};
  /// Searched for debug files by build id and by name, before /usr/lib/debug.
  std::vector<std::filesystem::path> debug_dirs = {};
  /// The root of the file system that the profiled process saw, such as an unpacked container.
  std::filesystem::path sysroot = {};
  /// Maps of generated code, as CPython, Node and the JVM write them for perf. If there are none, `perf-PID.map` is
  /// looked for beside the dump and in /tmp. A merge has no pid, so name such dumps before merging them.
  std::vector<std::filesystem::path> perf_maps = {};
  /// Where to keep answers between runs; empty means nowhere. A damaged or unwritable cache costs only time.
  std::filesystem::path cache_dir = {};
  /// The cache drops its least recently used files beyond this size.
  std::uint64_t cache_bytes = std::uint64_t{256} << 20U;
  /// Ask the servers in DEBUGINFOD_URLS for files that are not here.
  bool debuginfod = false;
  /// Use symbol tables only. That takes little memory, and gives no files, lines or inline frames.
  bool symbols_only = false;
  /// Take names even from a file that is evidently another build. They may be wrong, and a warning says so.
  bool ignore_mismatch = false;
  /// How many modules to read at once. Above 1, threads run for the length of a call, and a large module's debug
  /// information is unpacked beside its reading.
  unsigned threads = 1;
  /// Told of each module as work on it starts. Calls never overlap, but may come from any of the threads.
  std::function<void(std::string_view module, std::size_t done, std::size_t total)> on_progress = {};
};

/// One function at an address.
struct SourceFrame {
  std::string symbol;     ///< As in the file, so usually mangled; empty if unknown.
  std::string demangled;  ///< `symbol` as people read it.
  std::string file;       ///< Empty if unknown.
  unsigned line = 0;      ///< 0 if unknown.
};

/// Names frames from ELF files and their DWARF. It keeps the files that it has read, so later calls are quick, and
/// gives that memory back when destroyed. Several threads may use one; their calls take turns.
class JEHEAP_API Symbolizer {
 public:
  Symbolizer();
  /// Throws `Error` if a path in the options does not exist.
  explicit Symbolizer(SymbolizerOptions options);
  /// The other may then only be destroyed or assigned to.
  Symbolizer(Symbolizer&& other) noexcept;
  /// The other may then only be destroyed or assigned to.
  Symbolizer& operator=(Symbolizer&& other) noexcept;
  ~Symbolizer();

  /// The profile with names for the frames that had none. It never guesses: if a module's file is missing, damaged or
  /// another build, its frames stay `module+0xoffset`, and reports say how much memory that concerns and what to do.
  /// `binaries` go before those in the options, for this call only.
  Profile symbolize(const Profile& profile, const std::vector<std::filesystem::path>& binaries = {});

#if __cplusplus >= 202002L
  /// For each link-time address in an ELF file, the functions there, innermost first; none if nothing is known.
  /// Addresses are taken as they are, so pass a return address less one. Throws `Error` if the file is not ELF.
  std::vector<std::vector<SourceFrame>> lookup(const std::filesystem::path& file,
                                               std::span<const std::uint64_t> addresses);
#endif

  /// The name of the variable at a link-time address in an ELF file, or at an offset in its thread-local storage; empty
  /// if no symbol covers it. Throws `Error` if the file is not ELF.
  std::string variable_at(const std::filesystem::path& file, std::uint64_t address, bool is_thread_local = false);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace v1
}  // namespace jeheap
