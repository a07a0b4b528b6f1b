#include <fmt/format.h>

#include <jeheap/report.hpp>

#include "page_assets.hpp"
#include "report/page_data.hpp"
#include "report/report.hpp"

namespace jeheap::detail {

std::string draw_page(const Profile& profile, const PageOptions& options) {
  constexpr std::size_t largest_data = 9'000'000;
  std::string data;
  for (std::size_t detail = 12'000; data.empty() || (data.size() > largest_data && detail > 100); detail /= 2) {
    data.clear();
    // With no `<` in it, no name can end the element that holds it.
    for (const char c : page_data(profile, options, detail)) {
      if (c == '<')
        data += "\\u003c";
      else
        data += c;
    }
  }
  return fmt::format(fmt::runtime(page_markup), fmt::arg("style", page_style), fmt::arg("data", data),
                     fmt::arg("script", page_script));
}

}  // namespace jeheap::detail
