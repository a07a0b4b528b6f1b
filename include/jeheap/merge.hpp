#pragma once

#include <cstddef>
#include <jeheap/profile.hpp>
#include <memory>
#include <string_view>

namespace jeheap::inline v1 {

/// Adds up profiles one at a time, in memory that follows the number of distinct stacks. The order of the inputs does
/// not matter. An earlier merge counts as the dumps that went into it, so a fleet can be reduced in shards. The result
/// has the metrics that every input has. One thread may use a merger at a time.
class JEHEAP_API Merger {
 public:
  Merger();
  Merger(Merger&& other) noexcept;
  Merger& operator=(Merger&& other) noexcept;
  ~Merger();

  /// Throws `Error` if one input is a diff and another is not.
  void add(const Profile& profile);
  /// Puts a warning on the results, such as that an input was left out.
  void warn(std::string_view warning);
  /// How many dumps have been added.
  [[nodiscard]] std::size_t inputs() const;

  /// Each throws `Error` if nothing has been added. More may be added afterwards.
  [[nodiscard]] Profile sum() const;
  [[nodiscard]] Profile mean() const;
  /// The sum over `divisor`, which must be positive.
  [[nodiscard]] Profile divided_by(double divisor) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace jeheap::inline v1
