#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "model/profile_builder.hpp"

// Names generated code from perf maps, in which each line is `START SIZE NAME`.
namespace jeheap::detail {

/// Names the locations that lie in no module, and says what it could not use. `name` stands for the map in messages.
void apply_perf_map(std::string_view text, std::string_view name, ProfileBuilder& builder);

/// Applies the maps given, or with none the one that has the profile's pid: beside the dump, or else in /tmp.
void name_generated_code(const std::vector<std::filesystem::path>& given, ProfileBuilder& builder);

}  // namespace jeheap::detail
