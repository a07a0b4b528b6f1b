#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.hpp"
#include "formats/text_writers.hpp"
#include "model/frames/sites.hpp"

namespace jeheap::detail {

std::string write_folded(const ProfileData& data, Metric metric) {
  data.require(metric);
  const Sites sites(data);
  Table<SiteId, std::string> labels;
  for (const SiteId site : sites.all().ids()) {
    std::string label = printable(sites.label(site, false));
    std::ranges::replace(label, ';', ':');  // the format has no way to quote its separator
    labels.add(std::move(label));
  }

  std::map<std::string, Amount> paths;
  std::vector<SiteId> frames;
  for (const SampleId sample : data.samples.ids()) {
    sites.expand(data.samples[sample].stack, frames);
    std::string path = frames.empty() ? std::string(unknown_stack) : "";
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame)
      (path += path.empty() ? "" : ";") += labels[*frame];
    paths[std::move(path)] += data.amount(sample, metric);
  }

  std::string text;
  for (const auto& [path, amount] : paths) {
    if (std::round(amount.net()) != 0) text += fmt::format("{} {:.0f}\n", path, std::round(amount.net()));
  }
  return text;
}

}  // namespace jeheap::detail
