#pragma once

#include "process/code_references.hpp"

namespace jeheap::detail {

/// The tree of names behind `mallctl`, which even a stripped jemalloc has. We may not call the handler of a name, so
/// its code is read instead, for the variable that it would report. The module must outlive this.
class Controls {
 public:
  /// Nothing if the module holds no jemalloc.
  static std::optional<Controls> in(const TargetModule& module);

  [[nodiscard]] bool has(std::string_view name) const { return !node_of(name).empty(); }
  /// The address of the variable behind a name such as `opt.prof`, or 0 if it cannot be told.
  [[nodiscard]] std::uint64_t variable(std::string_view name) const;
  /// The same for a switch such as `prof.active`, whose handler leaves the reading to another function.
  [[nodiscard]] std::uint64_t switch_variable(std::string_view name) const;
  /// The same for `prof_unbias`, which has no name in the tree. `nearby` is any of the profiler's code.
  [[nodiscard]] std::uint64_t unbias_variable(std::uint64_t nearby) const;
  /// Such as `5.3.0`; empty if it cannot be told.
  [[nodiscard]] std::string version() const;

 private:
  Controls(const TargetModule& module, std::uint64_t root) : module_(&module), root_(root) {}

  [[nodiscard]] std::string node_of(std::string_view name) const;
  [[nodiscard]] std::uint64_t handler_of(std::string_view name) const;
  [[nodiscard]] std::vector<CodeReference> references_of(std::uint64_t function) const;

  const TargetModule* module_;
  std::uint64_t root_;  ///< The first node of the top level.
};

}  // namespace jeheap::detail
