#pragma once

#include "model/data.hpp"

namespace jeheap::detail {

/// Adds all that a sample of `from` holds, on both sides and with its ages, to a sample of `to`.
void add_sample(const ProfileData& from, SampleId sample, ProfileData& to, SampleId sum);

}  // namespace jeheap::detail
