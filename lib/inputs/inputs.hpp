#pragma once

#include <jeheap/inputs.hpp>

// What the calls in <jeheap/inputs.hpp> do; that header states their contracts.
namespace jeheap::detail {

using InputList = std::vector<std::string>;

std::vector<Profile> read_programs(const InputList& inputs, const InputOptions& options);
Profile read_subject(const InputList& inputs, const InputOptions& options, Series* series);
Profile read_merged(const InputList& inputs, const InputOptions& options, std::optional<double> divisor);
Series read_series(const InputList& inputs, const InputOptions& options);

}  // namespace jeheap::detail
