#pragma once

#include <jeheap/top.hpp>

#include "analysis/rollup.hpp"

namespace jeheap::detail {

/// Adds a sample's live bytes to the tenths in which they were born. It adds nothing if that is unknown.
void add_ages(const ProfileData& data, SampleId sample, AgeTenths& sum);

/// Sets the ages of the rows, which stand for `ids`, if the profile has them.
void add_row_ages(View& view, const Rollup& rollup, const std::vector<RowId>& ids, std::vector<TopRow>& rows);

}  // namespace jeheap::detail
