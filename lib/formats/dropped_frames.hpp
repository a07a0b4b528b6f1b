#pragma once

#include <string_view>

#include "model/profile_builder.hpp"

namespace jeheap::detail {

/// Does what a pprof file's `drop_frames` and `keep_frames` ask: each stack loses its outermost function that matches
/// the first pattern and not the second, with all that it calls. Returns false if that could not be done in full, since
/// a pattern cannot be read or a frame has no name to match.
bool drop_frames(ProfileBuilder& builder, std::string_view drop, std::string_view keep);

}  // namespace jeheap::detail
