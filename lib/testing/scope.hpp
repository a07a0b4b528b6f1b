#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/scoped.hpp"
#include "formats/stack_profile.hpp"
#include "testing/marks.hpp"
#include "testing/stack_aliases.hpp"

namespace jeheap::detail {

/// Has jemalloc record every allocation while it lives, and proves that it did.
class Scope : Pinned {
 public:
  /// Throws `Error` if an allocation would go unseen. With `count_freed`, freed objects are recorded too.
  explicit Scope(bool count_freed);
  ~Scope();

  /// What has been allocated since the scope opened. Throws `Error` if some of it may have gone unseen.
  [[nodiscard]] std::vector<CountedStack> collect() const;

 private:
  class Recording;
  class Planted;

  void require_exact_rate(const char* setting) const;

  Jemalloc jemalloc_;
  bool count_freed_;
  std::uint32_t epoch_ = 0;
  std::unique_ptr<Recording> recording_;
  std::unique_ptr<Planted> planted_;
  std::unique_ptr<AliasLease> aliases_;
  int muted_before_ = 0;
};

}  // namespace jeheap::detail
