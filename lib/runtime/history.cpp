#include "runtime/history.hpp"

#include <algorithm>
#include <tuple>

namespace jeheap::detail {

std::size_t choose_dump_to_drop(std::span<const KeptDump> dumps, bool thin) {
  const std::size_t newest = dumps.size() - 1;
  // Precious dumps may take half of the room, so that many of them cannot crowd out the rest.
  const auto precious = static_cast<std::size_t>(std::ranges::count(dumps, true, &KeptDump::precious));
  const bool drop_precious = precious > std::max<std::size_t>(1, dumps.size() / 2);

  // The least of these goes. Thinning keeps the first dump and the newest quarter, and evens out the gaps between.
  const auto worth = [&](std::size_t i) {
    if (!thin) return std::tuple(false, false, dumps[i].taken - dumps[0].taken);
    const bool recent = i >= dumps.size() - dumps.size() / 4;
    return std::tuple(i == 0, recent, i == 0 ? Clock::duration() : dumps[i + 1].taken - dumps[i - 1].taken);
  };
  std::size_t choice = dumps.size();
  for (std::size_t i = 0; i < newest; ++i) {
    if (dumps[i].precious == drop_precious && (choice == dumps.size() || worth(i) < worth(choice))) choice = i;
  }
  return choice;
}

}  // namespace jeheap::detail
