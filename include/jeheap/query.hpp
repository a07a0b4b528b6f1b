#pragma once

#include <cstddef>
#include <functional>
#include <jeheap/profile.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace jeheap {
inline namespace v1 {

/// What a row stands for. The last three group samples by a label: `thread`, `process`, or `Query::label_key`.
enum class GroupBy { function, line, address, file, module, thread, process, label };

/// Is given a frame's function name, or `module+0xoffset` if it has none.
using NamePredicate = std::function<bool(std::string_view)>;

/// Which part of a profile to look at, and how to group it. The allocator's frames are always left out.
struct Query {
  Metric metric = Metric::inuse_space;  ///< What to count.
  GroupBy by = GroupBy::function;       ///< What a row stands for.
  /// The most rows to return; 0 means all.
  std::size_t limit = 0;
  /// Have `top` sort by cumulative value instead of self, and have `changes` and a series judge cumulative values.
  bool cumulative = false;
  /// Charge memory to the standard library's frames, instead of to the code that called the library. Where a stack has
  /// Python, JavaScript or Java functions, also keep the interpreter's frames and the native code that they call.
  bool keep_std = false;
  /// Keep template and call arguments in names, which also tells overloads apart.
  bool full_names = false;
  /// Keep only stacks with a matching frame.
  NamePredicate focus = {};
  /// Drop stacks with a matching frame.
  NamePredicate ignore = {};
  /// Drop matching frames, so that their memory goes to their callers.
  NamePredicate hide = {};
  /// Keep one thread, by its name or jemalloc's number for it (`3` or `t3`). An unknown thread is an error.
  std::string thread = {};
  /// Keep samples that have, for each key here, one of its values. A sample has its own labels, such as `thread`, and
  /// those of its whole dump: `process`, which is the pid, and all of `Metadata::labels`. A key that no sample has is
  /// an error, and so is an unknown process.
  std::multimap<std::string, std::string> labels = {};
  /// For `GroupBy::label`.
  std::string label_key = {};
  /// Charge memory to the callers of well-known wrappers of `malloc`, such as `zmalloc`, `ngx_palloc` and `my_malloc`.
  bool hide_wrappers = false;
};

/// One of several call paths that a row's memory came by.
struct CallerBranch {
  std::vector<std::string> callers;  ///< Nearest first, as far as most of the branch goes one way.
  double share = 0;                  ///< Of the row's self value or change, from 0 to 1.
};

/// The profile with only the stacks, frames and labels that the query keeps. Every metric is kept.
JEHEAP_API Profile filter(const Profile& profile, const Query& query);

}  // namespace v1
}  // namespace jeheap
