#pragma once

#include "process/controls.hpp"
#include "process/jemalloc_layout.hpp"

namespace jeheap::detail {

/// Where one jemalloc keeps its state. None of these addresses changes while it runs.
struct HeapRoots {
  const JemallocLayout* layout = nullptr;  ///< Null for a version that we do not know.
  /// Hash tables, of which one has the profiler's stacks. They cannot be told apart while they are empty.
  std::vector<std::uint64_t> stack_tables = {};
  std::uint64_t thread_tree = 0;  ///< 0 if no thread has a record yet.
  std::uint64_t extent_map = 0;   ///< 0 if it has allocated nothing, or was built for other pages or addresses.
  JemallocPages pages = {};
  std::vector<std::uint64_t> class_sizes = {};
  /// If set, a large object has the size of its extent less this, and not that of its class.
  std::optional<std::uint64_t> large_padding = {};
};

/// A jemalloc in a target, found without symbols. The target and the module must outlive it.
class TargetHeap : public HeapRoots {
 public:
  /// The search takes some milliseconds, and the target may run meanwhile.
  TargetHeap(const Target& target, const TargetModule& home, const Controls& names);

  /// These read the setting as it is now, and give nothing if it cannot be found.
  [[nodiscard]] std::optional<bool> flag(std::string_view name) const;
  [[nodiscard]] std::optional<std::uint64_t> number(std::string_view name) const;
  [[nodiscard]] std::optional<bool> switch_state(std::string_view name) const;
  /// Whether its dumps have the counts with sampling undone for each object.
  [[nodiscard]] bool dumps_weights() const;
  /// Such as `jemalloc 5.3.0 in libjemalloc.so.2`.
  [[nodiscard]] std::string description() const;

  const TargetModule* module;
  Controls controls;
  std::string_view prefix;
  bool is_profiling = false;

 private:
  [[nodiscard]] std::optional<bool> flag_at(std::uint64_t address) const;
  void search_variables();
  void try_as_extent_map(std::uint64_t slot, std::uint64_t leaf);
  void find_thread_tree(const RecordBatch& pointees, const std::vector<std::uint64_t>& variables);

  const Target* target_;
};

/// Each jemalloc that is in use, the program's own first. Throws `Error` if there is none, or one's layout is unknown.
std::vector<TargetHeap> find_heaps(const Target& target, const TargetModules& modules);

/// For a refusal, a sentence on what the process's RSS is made of; nothing for a core.
std::string describe_resident_set(const Target& target);

}  // namespace jeheap::detail
