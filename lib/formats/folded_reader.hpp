#pragma once

#include <jeheap/io.hpp>
#include <optional>

#include "model/data.hpp"

namespace jeheap::detail {

/// Reads lines such as `main;serve;parse 4096`. It gives nothing unless the text starts so. Throws `Error` if it does
/// not go on so.
std::optional<ProfileData> read_folded(std::string_view text, const Metadata& origin, const LoadOptions& options);

}  // namespace jeheap::detail
