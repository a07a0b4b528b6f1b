#include <cmath>
#include <jeheap/samples.hpp>

#include "base/fail.hpp"
#include "base/transformed.hpp"
#include "model/frames/sites.hpp"
#include "model/profile_builder.hpp"
#include "runtime/unprofiled.hpp"

namespace jeheap::detail {

/// What the views of one profile share.
struct SampleTables {
  explicit SampleTables(const Profile& whole) : profile(whole) {}

  [[nodiscard]] const Sample& sample(std::uint32_t index) const { return data.samples[SampleId{index}]; }
  [[nodiscard]] const Location& location(std::uint32_t site) const {
    return data.locations[sites[SiteId{site}].location];
  }
  /// The text that `pick` takes from a site's frame; nothing if it has no name.
  template <typename Pick>
  [[nodiscard]] std::string_view text(std::uint32_t site, Pick pick) const {
    const Frame* const frame = sites[SiteId{site}].frame;
    return frame != nullptr ? data.text(pick(*frame)) : std::string_view();
  }

  Profile profile;
  const ProfileData& data = data_of(profile);
  Sites sites{data};
  LabelList inherited = dump_labels(data);
};

}  // namespace jeheap::detail

namespace jeheap::inline v1 {

std::string_view Frame::function() const {
  return tables_->text(index_, [&](const auto& frame) { return tables_->data.functions[frame.function].name; });
}
std::string_view Frame::full_name() const {
  return tables_->text(index_, [&](const auto& frame) { return tables_->data.functions[frame.function].full_name; });
}
std::string_view Frame::file() const {
  return tables_->text(index_, [](const auto& frame) { return frame.file; });
}
unsigned Frame::line() const {
  const detail::Frame* const frame = tables_->sites[detail::SiteId{index_}].frame;
  return frame != nullptr ? frame->line : 0;
}
std::string_view Frame::module() const { return tables_->data.modules[tables_->location(index_).module].path; }
std::uint64_t Frame::offset() const { return tables_->location(index_).offset; }

Estimate Sample::value(Metric metric) const {
  const detail::ProfileData& data = tables_->data;
  data.require(metric);
  return detail::Estimator(data, metric).net(data.amount(detail::SampleId{index_}, metric));
}

std::string_view Sample::label(std::string_view key) const {
  const std::string_view own = detail::label_value(tables_->data, tables_->sample(index_).labels, key);
  const auto inherited = std::ranges::find(tables_->inherited, key, &detail::LabelText::key);
  return own.empty() && inherited != tables_->inherited.end() ? inherited->value : own;
}

std::multimap<std::string, std::string> Sample::labels() const {
  const detail::Unprofiled own_work;
  std::multimap<std::string, std::string> all;
  for (const auto& label : detail::labels_of(tables_->data, tables_->sample(index_).labels, tables_->inherited))
    all.emplace(label.key, label.value);
  return all;
}

std::vector<Frame> Sample::frames() const {
  const detail::Unprofiled own_work;
  std::vector<detail::SiteId> sites;
  tables_->sites.expand(tables_->sample(index_).stack, sites);
  return detail::transformed(sites,
                             [&](detail::SiteId site) { return Frame{tables_, static_cast<std::uint32_t>(site)}; });
}

std::vector<Sample> samples(const Profile& profile) {
  const detail::Unprofiled own_work;
  const auto tables = std::make_shared<const detail::SampleTables>(profile);
  std::vector<Sample> all;
  for (const detail::SampleId id : tables->data.samples.ids()) {
    if (!tables->data.is_empty(id)) all.push_back({tables, static_cast<std::uint32_t>(id)});
  }
  return all;
}

struct ProfileBuilder::State {
  detail::ProfileBuilder builder;
};

ProfileBuilder::ProfileBuilder(std::uint64_t sample_interval, const Metadata& metadata) {
  const detail::Unprofiled own_work;
  state_ = std::make_unique<State>();
  detail::describe_named_stacks(state_->builder.data, metadata, static_cast<double>(sample_interval));
  state_->builder.data.facts.timed = metadata.time.has_value();
}

ProfileBuilder::~ProfileBuilder() = default;

void ProfileBuilder::add(const NewSample& sample) {
  const detail::Unprofiled own_work;
  if (!(sample.bytes >= 0 && sample.objects >= 0 && std::isfinite(sample.bytes + sample.objects)))
    detail::fail(ErrorCode::invalid_argument, "a sample cannot have {} bytes in {} objects. Give figures of 0 or more.",
                 sample.bytes, sample.objects);
  if (sample.labels.contains("") || std::ranges::count(sample.frames, "", &NewFrame::function) != 0)
    detail::fail(ErrorCode::invalid_argument, "a sample's frame or label has no name. Give it one, or leave it out.");
  detail::ProfileBuilder& builder = state_->builder;
  const std::vector<detail::LocationId> stack = detail::transformed(sample.frames, [&](const NewFrame& frame) {
    return builder.named_location(frame.function, frame.function, frame.file, frame.line);
  });
  detail::LabelList labels;
  for (const auto& [key, value] : sample.labels) labels.push_back({key, value});
  builder.add_usage(builder.sample(builder.stack(stack), builder.labels(std::move(labels))), Metric::inuse_space,
                    detail::with_error(sample.objects, sample.bytes, builder.data.now.interval));
  if (sample.objects > 0) builder.data.metrics[detail::index_of(Metric::inuse_objects)] = true;
}

Profile ProfileBuilder::build() const {
  const detail::Unprofiled own_work;
  detail::ProfileData data = state_->builder.data;
  detail::complete_columns(data);
  return detail::to_profile(std::move(data));
}

}  // namespace jeheap::inline v1
