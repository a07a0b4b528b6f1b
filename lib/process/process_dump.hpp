#pragma once

#include "formats/heap_records.hpp"
#include "formats/stack_profile.hpp"
#include "process/profiler_tables.hpp"

namespace jeheap::detail {

/// A dump that was put together from a process's memory.
class ProcessDump {
 public:
  using Mender = std::function<void(std::vector<std::uint64_t>&)>;

  /// Adds one jemalloc's sites, with the counts that it would print.
  void add(const ProfilerTables& tables, bool uses_weights, const Mender& mend);

  [[nodiscard]] Profile profile() const;
  /// As jemalloc writes it, with our notes.
  [[nodiscard]] std::string text() const;
  /// Whether the weights make some objects larger than they are, as those of jemalloc 5.3.1 do.
  [[nodiscard]] bool has_rounded_sizes() const { return has_rounded_sizes_; }
  /// Whether a stack reads low, because it mixes sizes and its samples have no weights.
  [[nodiscard]] bool has_mixed_sizes() const { return has_mixed_sizes_; }
  [[nodiscard]] bool empty() const { return stacks_.empty(); }

  std::string source;
  std::uint64_t interval = 0;
  ProcessDescription process;
  std::optional<ProcessView> view;
  double paused_seconds = 0;

 private:
  struct Stack {
    std::vector<std::uint64_t> frames;
    Counts total;
    std::vector<std::pair<std::uint64_t, Counts>> threads;
  };
  struct Thread {
    std::string name;
    Counts total;
  };

  std::vector<Stack> stacks_;
  std::map<std::uint64_t, Thread> threads_;
  Counts total_;
  bool has_rounded_sizes_ = false;
  bool has_mixed_sizes_ = false;
};

}  // namespace jeheap::detail
