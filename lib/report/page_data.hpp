#pragma once

#include <cstddef>
#include <jeheap/report.hpp>
#include <string>

namespace jeheap::detail {

/// The JSON that the page's script draws, as lib/report/page/data.js describes it. Every figure is worked out here, so
/// the script holds no statistics. `detail` is how many nodes a main flame graph may have; the rest scales with it.
std::string page_data(const Profile& profile, const PageOptions& options, std::size_t detail);

}  // namespace jeheap::detail
