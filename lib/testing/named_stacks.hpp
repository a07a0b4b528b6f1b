#pragma once

#include <span>

#include "formats/stack_profile.hpp"
#include "model/frames/sites.hpp"
#include "testing/findings.hpp"

namespace jeheap::detail {

/// Symbol tables are quick to read. Lines also give inlined functions.
enum class Naming : bool { symbols, lines };

/// Some of the tracker's stacks, as a profile with one sample for each, in their order.
class NamedStacks : Pinned {
 public:
  NamedStacks(std::span<const std::pair<StackRef, Tally>> stacks, Naming naming);
  NamedStacks(const std::set<StackRef>& stacks, Naming naming);

  [[nodiscard]] const Profile& profile() const { return profile_; }
  [[nodiscard]] const ProfileData& data() const { return data_of(profile_); }
  [[nodiscard]] const Sites& sites() const { return sites_; }
  /// Innermost first, without the allocator's.
  [[nodiscard]] std::vector<SiteId> frames(std::size_t index) const;
  /// With the allocator's. Those in a module that has gone lead nowhere.
  [[nodiscard]] std::span<const std::uint64_t> addresses(std::size_t index) const { return stacks_[index].stack; }

 private:
  std::vector<CountedStack> stacks_;
  Profile profile_;
  Sites sites_;
};

/// Empty if it has none.
std::string variable_name(const LeakHolder& holder);

}  // namespace jeheap::detail
