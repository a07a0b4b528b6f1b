#pragma once

#include <cstddef>
#include <jeheap/report.hpp>

#include "model/warnings.hpp"
#include "report/json.hpp"

namespace jeheap::detail {

/// What the page's script draws, as lib/report/page/data.js describes it. Every verdict is worked out here, and so is
/// every figure of the view that the page opens on. For other selections the script adds up samples.
///
/// `detail` is how many frames a main flame graph may have, and the rest scales with it. `warnings` gets those about
/// the inputs and the view that it opens on.
Json page_data(const Profile& profile, const PageOptions& options, std::size_t detail, Warnings& warnings);

}  // namespace jeheap::detail
