#pragma once

#include <map>
#include <string>

#include "model/modules.hpp"
#include "model/profile_builder.hpp"

namespace jeheap::detail {

/// Lines up the stacks of several profiles in one set of tables. Frames match by build and file offset.
class CombinedStacks {
 public:
  /// Copies the stacks of `from`, taking its modules to be `modules`, and returns where each sample's values belong.
  /// `dump_keys` are the labels of whole dumps that the samples are to have.
  Table<SampleId, SampleId> add(const ProfileData& from, const Table<ModuleId, Module>& modules,
                                std::span<const std::string> dump_keys);

  ProfileData& data() { return builder_.data; }
  [[nodiscard]] const ProfileData& data() const { return builder_.data; }

  /// `add` takes only the modules that are in a stack.
  ModuleId add_module(const Module& module);

 private:
  ProfileBuilder builder_;
  std::multimap<std::string, ModuleId> modules_;
};

/// Adds the values and the dumps of `from` to `to`. `samples` says where each sample belongs, as `CombinedStacks::add`
/// does, and `factors` has one for each metric.
void add_side(const Side& from, const Table<SampleId, SampleId>& samples, const std::array<double, 4>& factors,
              double inflation, Side& to);

/// Notes that the dumps behind `from` are now in `to`.
void add_inputs(const Side& from, Side& to);

/// Completes the columns, and gives each nameless location the names that another input had for it.
void finish_combining(ProfileData& data);

}  // namespace jeheap::detail
