#pragma once

#include <chrono>
#include <jeheap/profile.hpp>

namespace jeheap::detail {

/// The profile as a scraper should get it. `duration` is that of a delta, or 0. Without `keeps_threads`, samples that
/// differ only in their thread are added up.
Profile for_scraper(const Profile& profile, std::chrono::seconds duration, bool keeps_threads);

}  // namespace jeheap::detail
