#pragma once

#include <jeheap/leak_check.hpp>
#include <mutex>
#include <optional>

#include "runtime/unprofiled.hpp"
#include "testing/tracking/allocation_trace.hpp"
#include "testing/tracking/tracker.hpp"

namespace jeheap::detail {

/// Held while a check begins or ends. Checks take turns, and what they allocate is jeheap's own.
class CheckWork : Pinned {
  static constinit inline std::mutex turn;

  Unprofiled own_work_;
  CountWhile checking_{thread_tracking.checking};
  std::lock_guard<std::mutex> lock_{turn};
};

/// The time in which a check's objects are born.
class Scope : Pinned {
 public:
  /// Throws `Error` if an allocation would go unseen.
  explicit Scope(const LeakCheckOptions& options);
  ~Scope();

  [[nodiscard]] Epoch start() const { return start_; }
  /// Null unless the options count freed objects or limit the peak.
  [[nodiscard]] const AllocationTrace* trace() const { return trace_ ? &*trace_ : nullptr; }

 private:
  Epoch start_;
  std::optional<AllocationTrace> trace_;
  int lasting_before_;
  int ignored_before_;
};

}  // namespace jeheap::detail
