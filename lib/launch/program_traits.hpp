#pragma once

#include <sys/types.h>

#include <jeheap/error.hpp>
#include <optional>

#include "symbolize/elf/elf_file.hpp"

// What a program's files say about whether it can be profiled. `run` asks this of every program that is started under
// it, and `doctor` of the one that it is given.
namespace jeheap::detail {

/// A jemalloc in a library, or linked into a program.
struct JemallocBuild {
  /// Nothing if the file holds none.
  static std::optional<JemallocBuild> in(const ElfPtr& file);

  std::string_view prefix;
  bool has_profiler = false;
  bool has_hook = false;        ///< From 5.3, as is the next.
  bool has_fine_clock = false;  ///< It knows `prof_time_resolution`.
  bool has_fine_sizes = false;  ///< From 5.3.1, large objects are rounded to pages and not to size classes.
  bool is_in_program = false;
  std::uint64_t control = 0;  ///< In a program, the link-time address of `mallctl`; 0 if it cannot be found.
};

struct Obstacle {
  ErrorCode code;
  std::string cause;  ///< With the remedy. It speaks of the program as "it".
  /// Whether the program would fail, or complain, if it were given our libraries and settings anyway.
  bool must_start_alone = false;
};

struct ProgramTraits {
  std::optional<Obstacle> obstacle;
  bool is_static = false;
  /// One in the program, or else one with a prefix in a library. A library's without a prefix is simply replaced.
  std::optional<JemallocBuild> own_jemalloc;
  /// That library has the usual soname, so the loader would take a preloaded jemalloc for it.
  bool has_namesake = false;
  std::uint64_t inode = 0;
};

/// `user` is who starts it. Of the libraries, only those with jemalloc in their names matter.
ProgramTraits judge_program(const ElfPtr& program, const std::vector<std::filesystem::path>& libraries, uid_t user);

}  // namespace jeheap::detail
