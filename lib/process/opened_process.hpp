#pragma once

#include <jeheap/process.hpp>
#include <memory>
#include <set>

#include "process/target_heap.hpp"
#include "runtime/module_history.hpp"

namespace jeheap::detail {

bool names_process(const std::string& input);

/// A process or a core, with its jemallocs found. Nothing has been stopped yet.
struct OpenedProcess : Pinned {
  /// Throws `Error` if it cannot be read, or has no jemalloc that we know.
  OpenedProcess(const std::string& input, const ProcessOptions& options);
  explicit OpenedProcess(std::unique_ptr<Target> opened);

  /// Adds to the notes what is in those sets of labels.
  void describe_labels(const std::set<std::uint32_t>& sets, DumpNotes& notes) const;

  std::unique_ptr<Target> target;
  TargetModules modules;
  std::vector<TargetHeap> heaps;
};

/// What a dump says after its stacks, as it is now.
class ProcessTrailer : Pinned {
 public:
  explicit ProcessTrailer(OpenedProcess& process);

  /// If the process runs our own hook, its stacks tell which of them were in libraries that have been unloaded.
  void mend(std::vector<std::uint64_t>& stack) const {
    if (unloaded_) unloaded_->place(stack);
  }

  ProcessDescription description;
  std::optional<ProcessView> view;

 private:
  std::unique_ptr<ModuleHistory> history_;
  std::optional<UnloadedModules> unloaded_;
};

}  // namespace jeheap::detail
