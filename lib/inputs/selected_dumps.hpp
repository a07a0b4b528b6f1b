#pragma once

#include "inputs/inputs.hpp"
#include "model/warnings.hpp"

namespace jeheap::detail {

/// Hands over each profile that the options select, as it was read, and returns warnings about the inputs that were
/// left out. Throws `Error` if it hands over none.
std::vector<Warning> for_each_selected(const InputList& inputs, const InputOptions& options,
                                       const std::function<void(const Profile&)>& use);

}  // namespace jeheap::detail
