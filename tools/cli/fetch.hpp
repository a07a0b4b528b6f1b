#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace jeheap::tool {

inline bool is_url(std::string_view input) { return input.starts_with("http://") || input.starts_with("https://"); }

/// The URL without any password, for messages and saved files.
std::string public_url(const std::string& url);

/// The body of a GET. A URL with no path gets jeprof's `/pprof/heap`. Throws `Error`.
std::string fetch(std::string url, std::size_t max_bytes);

}  // namespace jeheap::tool
