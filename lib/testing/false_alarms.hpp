#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "model/frames/sites.hpp"

// Memory that the runtime or the test framework keeps for itself, and that a test cannot free.
namespace jeheap::detail {

/// By the running process's exported symbols alone, so that it needs no file and no debug package.
bool is_runtime_state(std::span<const std::uint64_t> stack);

/// `frames` are a stack's, without the allocator's.
bool is_framework_state(const ProfileData& data, const Sites& sites, std::span<const SiteId> frames);

/// Whether the function is one through which a test framework, or a check, calls the user's code.
bool runs_user_code(std::string_view name);

}  // namespace jeheap::detail
