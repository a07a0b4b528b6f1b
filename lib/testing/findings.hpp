#pragma once

#include <map>
#include <set>
#include <string>

#include "testing/scope.hpp"
#include "testing/search/search.hpp"

namespace jeheap::detail {

/// What holds an object, in a form that outlives the search.
struct LeakHolder {
  RootKind kind;
  std::string module = {};  ///< For a variable, with its address in that file.
  Address address = 0;
  bool is_doubtful = false;

  auto operator<=>(const LeakHolder&) const = default;
};

/// The objects from one stack that count against a check.
struct LeakFinding {
  Tally all;
  std::uint64_t lost = 0;
  std::uint64_t behind_tags = 0;  ///< Those of the lost that a tagged pointer may hold.
  std::set<LeakHolder> holders;   ///< The first few.
  bool has_more_holders = false;
};

/// By stack, and by the words for when they were allocated, if that was not in the scope.
using LeakFindings = std::map<std::pair<StackRef, std::string_view>, LeakFinding>;

inline void add_lost(LeakFindings& findings, ObjectSlot slot, ObjectRecord record, std::string_view origin) {
  LeakFinding& finding = findings[{StackRef{record.stack}, origin}];
  finding.all.add({1, slot.size()});
  ++finding.lost;
  if (may_be_held_by_tag(slot)) ++finding.behind_tags;
}

std::set<StackRef> stacks_in(const LeakFindings& findings);

/// The scope's objects that are still live, without the false alarms. If another thread may be about to free some, it
/// waits up to a second for that.
LeakFindings find_live(const Scope& scope, const Suppressions& suppressions, const CallerState& caller);

/// All that the scope allocated, without the false alarms. It must have a trace.
LeakFindings find_allocated(const Scope& scope);

/// The same for what was live of that at its peak, without what is suppressed either.
LeakFindings find_peak(const Scope& scope, const Suppressions& suppressions);

}  // namespace jeheap::detail
