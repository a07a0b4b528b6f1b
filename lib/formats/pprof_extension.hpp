#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/data.hpp"

// What jeheap adds to a pprof file so that nothing is lost: unrounded values, their errors, and the inputs behind
// them. docs/formats.md defines it.
namespace jeheap::detail {

/// `modules` and `samples` are those written to the file, in its order.
std::string write_pprof_extension(const ProfileData& data, const std::vector<ModuleId>& modules,
                                  const std::vector<SampleId>& samples);

/// `data` must hold the file's mappings, functions and samples, in its order, and no values yet.
void read_pprof_extension(std::string_view bytes, ProfileData& data);

/// The labels that hold for all of the file's samples. A diff has none.
std::map<std::string, std::string> read_dump_labels(std::string_view bytes);

}  // namespace jeheap::detail
