#pragma once

#include <functional>
#include <ranges>
#include <type_traits>
#include <vector>

namespace jeheap::detail {

/// A vector of what `make` gives for each item, in order. `make` may also be a pointer to a member.
template <std::ranges::sized_range Items, typename Make>
auto transformed(Items&& items, Make make) {
  std::vector<std::decay_t<std::invoke_result_t<Make&, std::ranges::range_reference_t<Items>>>> results;
  results.reserve(std::ranges::size(items));
  for (auto&& item : items) results.push_back(std::invoke(make, item));
  return results;
}

}  // namespace jeheap::detail
