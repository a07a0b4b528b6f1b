#pragma once

#include <jeheap/top.hpp>

#include "model/data.hpp"

namespace jeheap::detail {

/// The five parts, without the cause of `unprofiled`.
RssBreakdown split_rss(const MemoryUse& use, double profiled);

/// The whole account of one dump, whose memory `use` is.
RssBreakdown break_down(const ProfileData& data, const MemoryUse& use);

}  // namespace jeheap::detail
