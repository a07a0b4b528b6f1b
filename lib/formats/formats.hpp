#pragma once

#include <jeheap/io.hpp>

// The calls that lib/api exports from this module. The public headers state their contracts.
namespace jeheap::detail {

Profile parse_profile(std::string_view bytes, std::string_view name, const LoadOptions& options);
Profile load_profile(const std::filesystem::path& path, const LoadOptions& options);
void load_profiles(const std::vector<std::filesystem::path>& inputs, const std::function<void(const Profile&)>& use,
                   const BatchOptions& options);
AllocationLog load_allocation_log(const std::filesystem::path& path, const LogOptions& options);
std::string serialize_profile(const Profile& profile, Format format, const SaveOptions& options);

}  // namespace jeheap::detail
