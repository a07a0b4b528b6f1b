#include <algorithm>
#include <jeheap/profile.hpp>

#include "model/log_data.hpp"
#include "model/modules.hpp"
#include "runtime/unprofiled.hpp"

namespace jeheap::inline v1 {

Estimate Profile::total(Metric metric) const {
  data_->require(metric);
  detail::Amount sum;
  for (const auto sample : data_->samples.ids()) sum += data_->amount(sample, metric);
  return detail::Estimator(*data_, metric).net(sum);
}

bool Profile::has(Metric metric) const { return data_->has(metric); }

bool Profile::empty() const {
  for (const Metric metric : detail::all_metrics) {
    if (!has(metric)) continue;
    for (const auto sample : data_->samples.ids()) {
      if (data_->amount(sample, metric).net() != 0) return false;
    }
  }
  return true;
}

std::size_t Profile::inputs() const { return data_->now.inputs(); }

std::uint64_t Profile::sample_interval() const { return static_cast<std::uint64_t>(data_->now.interval); }

std::string Profile::program() const {
  return detail::unprofiled([&] { return std::string(data_->program()); });
}
std::string Profile::name() const {
  return detail::unprofiled([&] { return std::string(data_->known_name()); });
}

std::vector<ModuleInfo> Profile::modules() const { return detail::unprofiled(detail::modules_in_stacks, *data_); }

const Metadata& Profile::metadata() const { return data_->metadata; }

const std::vector<std::string>& Profile::warnings() const { return data_->warnings.messages(); }

const std::vector<Warning>& Profile::warning_details() const { return data_->warnings.details(); }

const Profile& AllocationLog::profile() const { return data_->profile; }

std::string_view to_string(Metric metric) {
  constexpr std::array names = {"inuse_space", "inuse_objects", "alloc_space", "alloc_objects"};
  return names.at(detail::index_of(metric));
}

std::string_view to_string(SymbolStatus status) {
  constexpr std::array names = {"missing", "mismatch", "symbols", "dwarf"};
  return names.at(detail::index_of(status));
}

}  // namespace jeheap::inline v1
