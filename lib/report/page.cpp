#include <fmt/format.h>

#include <algorithm>

#include "page_assets.hpp"
#include "report/page_data.hpp"
#include "report/page_json.hpp"
#include "report/report.hpp"

namespace jeheap::detail {

std::string draw_page(const Profile& profile, const PageOptions& options) {
  constexpr std::size_t full_detail = 12'000;
  constexpr std::size_t least_detail = 20;
  std::string text;
  Warnings warnings;
  for (std::size_t detail = full_detail; text.empty() || (text.size() > largest_page_data && detail > least_detail);
       detail /= 2)
    text = embedded(page_data(profile, options, detail, warnings));
  if (options.on_warning) std::ranges::for_each(warnings.details(), options.on_warning);
  return fmt::format(fmt::runtime(page_markup), fmt::arg("style", page_style), fmt::arg("data", text),
                     fmt::arg("script", fmt::to_string(fmt::join(page_scripts, "\n"))));
}

}  // namespace jeheap::detail
