#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace jeheap::tool {

inline bool is_url(std::string_view input) { return input.starts_with("http://") || input.starts_with("https://"); }

/// The URL without any password, for messages and saved files.
std::string public_url(const std::string& url);

/// The answer to a GET, or to a POST of `post`. A URL with no path gets `/debug/pprof/heap`, or failing that
/// `/pprof/heap`. Throws `Error`.
std::string fetch(const std::string& url, std::size_t max_bytes, const std::optional<std::string>& post = {});

}  // namespace jeheap::tool
