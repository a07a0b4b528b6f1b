#pragma once

#include <jeheap/diff.hpp>
#include <jeheap/lifetimes.hpp>
#include <jeheap/top.hpp>

#include "analysis/rollup.hpp"

// The calls that lib/api exports from this module. The public headers state their contracts.
namespace jeheap::detail {

Top find_top(const Profile& profile, const Query& query);
Changes find_changes(const Profile& difference, const Query& query);
Profile subtract_profiles(const Profile& before, const Profile& after, const DiffOptions& options);
Profile filter_profile(const Profile& profile, const Query& query);
Lifetimes find_lifetimes(const AllocationLog& log, const Query& query);

// The first two again, for a caller that has a view of the profile already and wants the source lines of more rows.
Top top_of_view(const Profile& profile, View& view, const Rollup& rollup, std::size_t rows_with_lines);
Changes changes_of_view(const Profile& difference, View& view, std::size_t rows_with_lines);

}  // namespace jeheap::detail
