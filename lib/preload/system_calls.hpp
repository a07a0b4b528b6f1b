#pragma once

// Older headers lack these. Their numbers are the same on every architecture.
namespace jeheap::detail {

constexpr int clone3_call = 435;
constexpr int close_range_call = 436;
constexpr unsigned close_range_unshare = 2;

}  // namespace jeheap::detail
