#pragma once

#include <set>

#include "inputs/inputs.hpp"
#include "model/warnings.hpp"

namespace jeheap::detail {

/// Decides which of a command's inputs count. One serves both sides of a diff. The options must outlive it.
///
/// A dump that lacks a label which the query asks for is of either of two kinds. If that is a label of whole dumps,
/// such as `release`, the dump is somebody else's and is left out. If it is a label of samples, such as a tenant, the
/// dump counts, as zero. Only the other inputs can tell which, so such dumps wait until all have been read.
class DumpSelection {
 public:
  using Use = std::function<void(const Profile&)>;

  explicit DumpSelection(const InputOptions& options) : options_(options) {}

  /// Hands over the profiles that count, now or in `finish`. Those of another program or label go to `pass_over`.
  void read(const InputList& inputs, Use use, Use pass_over = {});

  /// Returns, for each call of `read`, warnings about its inputs that were left out. Throws `Error` if that was all of
  /// them, or if no input at all has a thread or a label that the query names.
  std::vector<std::vector<Warning>> finish();

 private:
  /// Counts what is left out, and keeps the first few to show.
  struct Omissions {
    void add(std::string description);
    [[nodiscard]] std::string examples(std::string_view separator) const;

    std::size_t count = 0;
    std::vector<std::string> first;
  };

  /// The state of one call of `read`.
  struct Batch {
    std::string name;
    Use use;
    Use pass_over;
    std::size_t used = 0;
    std::vector<Profile> waiting = {};  ///< Without their samples, none of which match.
    Omissions unreadable = {};
    Omissions other_files = {};
    Warnings warnings = {};
    std::set<std::string> other_programs = {};
    std::set<std::string> other_labels = {};
    std::optional<Warning> why_absent = {};  ///< If the others' dumps say that what was chosen was not profiled.
  };

  void offer(const Profile& profile, Batch& batch);
  void pass_over(const Profile& profile, Batch& batch) const;
  [[noreturn]] void fail_empty(const Batch& batch) const;

  const InputOptions& options_;
  std::vector<Batch> batches_;
  std::set<std::string> keys_of_whole_dumps_;  ///< Of those that the query names.
  std::optional<Error> unknown_name_;          ///< Of the first dump that lacked something.
  bool any_match_ = false;
};

}  // namespace jeheap::detail
