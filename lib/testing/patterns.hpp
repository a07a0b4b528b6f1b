#pragma once

#include <jeheap/leak_check.hpp>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "model/frames/sites.hpp"

namespace jeheap::inline v1 {

struct Suppressions::State {
  struct Pattern {
    std::string text;
    bool used = false;
  };

  std::mutex mutex;
  std::vector<Pattern> patterns;

  /// Whether any pattern matches any of the frames. Those that do are marked as used.
  bool suppress(const detail::ProfileData& data, const detail::Sites& sites, std::span<const detail::SiteId> frames);
  bool empty();
};

}  // namespace jeheap::inline v1
