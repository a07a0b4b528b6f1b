#pragma once

#include <set>
#include <string>

#include "testing/named_stacks.hpp"

// In both, `named` has a sample for each finding, in their order.
namespace jeheap::detail {

/// The lines of a report that follow its total: each call site, largest first, with what holds its objects.
std::string describe_findings(const LeakFindings& findings, const NamedStacks& named, std::string_view verb);

/// For each stack, the narrowest pattern that will still suppress it after the code has been edited and built again.
std::set<std::string> patterns_for(const NamedStacks& named);

}  // namespace jeheap::detail
