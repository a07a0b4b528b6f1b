#pragma once

#include <functional>
#include <jeheap/profile.hpp>
#include <string>
#include <string_view>

namespace jeheap::detail {

/// Answers jeprof's and pprof's `0xaddress+0xaddress` with an `address name` line for each. Throws `Error`.
std::string name_addresses(std::string_view request, const std::function<Profile(const Profile&)>& symbolize);

}  // namespace jeheap::detail
