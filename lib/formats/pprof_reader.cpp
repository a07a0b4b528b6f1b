#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "base/clock.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "formats/dropped_frames.hpp"
#include "formats/pprof.hpp"
#include "formats/pprof_extension.hpp"
#include "formats/protobuf.hpp"
#include "model/frames/short_name.hpp"
#include "model/modules.hpp"
#include "model/profile_builder.hpp"

namespace jeheap::detail {
namespace {

// Ids are usually 1 to n, which makes the commonest look-up an index.
template <typename Value>
class IdMap {
 public:
  void add(std::uint64_t id, Value value) {
    if (id == dense_.size() + 1) {
      dense_.push_back(value);
    } else {
      sparse_[id] = value;
    }
  }

  Value operator[](std::uint64_t id) const {
    if (id - 1 < dense_.size()) return dense_[id - 1];
    const auto found = sparse_.find(id);
    require(found != sparse_.end());
    return found->second;
  }

 private:
  std::vector<Value> dense_;
  NumberMap<Value> sparse_;
};

bool is_bytes(std::string_view unit) { return unit == "bytes" || unit == "byte" || unit == "B"; }

std::optional<Metric> metric_of(std::string_view type, std::string_view unit, bool bare_types_are_live) {
  const bool is_bare =
      type == "space" || type == "objects" || ((type == "size" && is_bytes(unit)) || type == "allocations");
  const bool live = is_bare ? bare_types_are_live : type.starts_with("inuse_");
  if (!is_bare && !live && !type.starts_with("alloc_")) return std::nullopt;
  const Metric space = live ? Metric::inuse_space : Metric::alloc_space;
  if (type.ends_with("space") || (is_bytes(unit) && !type.ends_with("objects"))) return space;
  return type.ends_with("objects") || type.ends_with("count") || type == "allocations"
             ? std::optional(objects_of(space))
             : std::nullopt;
}

class PprofReader {
 public:
  PprofReader(std::string_view bytes, const Metadata& origin, std::size_t max_bytes)
      : bytes_(bytes), root_(bytes), max_bytes_(max_bytes) {
    data_.metadata = origin;
  }

  ProfileData read() && {
    // Samples are most of the file and come first, so one pass sets them aside from the fields that they refer to.
    std::vector<std::string_view> samples;
    std::string others;
    const char* field_start = bytes_.data();
    for (protozero::pbf_reader in(bytes_.data(), bytes_.size()); in.next(); field_start = in.data().data()) {
      if (in.tag() == static_cast<proto::Tag>(proto::Profile::sample)) {
        require(in.wire_type() == protozero::pbf_wire_type::length_delimited);
        const protozero::data_view sample = in.get_view();
        samples.emplace_back(sample.data(), sample.size());
      } else {
        in.skip();
        others.append(field_start, in.data().data());
      }
    }
    root_ = Message(others);
    read_tables();
    const std::string_view extension = root_.bytes(proto::Profile::extension);
    if (extension.empty()) read_sample_types();
    for (const auto& [key, value] : read_dump_labels(extension)) dump_labels_.emplace(printable(key), printable(value));
    for (const std::string_view sample : samples) read_sample(Message(sample));
    infer_symbol_status(data_);
    if (extension.empty()) {
      describe_foreign_sides();
      const std::string_view dropped = string(root_.number(proto::Profile::drop_frames));
      if (!dropped.empty() && !drop_frames(builder_, dropped, string(root_.number(proto::Profile::keep_frames))))
        data_.warnings.add("frames_not_dropped",
                           {{"file", data_.metadata.source}, {"pattern", dropped.substr(0, 200)}});
    } else {
      read_pprof_extension(extension, data_);
    }
    if (const std::uint64_t time = root_.number(proto::Profile::time_nanos)) {
      data_.metadata.time = from_nanoseconds(static_cast<std::int64_t>(time));
      data_.facts.timed = data_.facts.timed || extension.empty();
    }
    if (data_.now.inputs() == 1 && !data_.is_diff()) tell_namesakes_apart(data_.modules);
    complete_columns(data_);
    return std::move(data_);
  }

 private:
  struct NamedFunction {
    FunctionId id;
    StringId file;
  };

  // One string can be used many times, which is a kind of packing too.
  [[nodiscard]] std::string_view string(std::uint64_t index) {
    require(index < strings_.size());
    string_bytes_ += strings_[index].size();
    if (string_bytes_ > max_bytes_) fail_too_large(data_.metadata.source, max_bytes_);
    return strings_[index];
  }

  void read_tables() {
    root_.each(proto::Profile::string_table, [&](std::string_view text) { strings_.push_back(text); });
    require(!strings_.empty());
    // The last strings that a file holds, so that a cut among them shows.
    static_cast<void>(string(Message(root_.bytes(proto::Profile::period_type)).number(proto::ValueType::type)));
    root_.each_number(proto::Profile::comment, [&](std::uint64_t index) { static_cast<void>(string(index)); });
    root_.each(proto::Profile::mapping, [&](std::string_view one) { read_mapping(Message(one)); });
    std::vector<std::string_view> full_names;
    root_.each_number(proto::Profile::full_names, [&](std::uint64_t index) { full_names.push_back(string(index)); });
    std::size_t count = 0;
    root_.each(proto::Profile::function, [&](std::string_view one) {
      read_function(Message(one), count < full_names.size() ? full_names[count++] : "");
    });
    root_.each(proto::Profile::location, [&](std::string_view one) { read_location(Message(one)); });
  }

  void read_mapping(const Message& in) {
    using Field = proto::Mapping;
    Module module;
    module.path = string(in.number(Field::filename));
    const std::string_view id = string(in.number(Field::build_id));
    if (id.find_first_not_of("0123456789abcdef") == std::string_view::npos) module.build_id = id;
    module.code_address = in.number(Field::memory_start);
    module.code_size = in.number(Field::memory_limit) - module.code_address;
    module.code_offset = in.number(Field::file_offset);
    module.main = data_.modules.size() == 1;
    modules_.add(in.number(Field::id), data_.modules.add(std::move(module)));
  }

  void read_function(const Message& in, std::string_view full_name) {
    using Field = proto::Function;
    const std::string_view system_name = string(in.number(Field::system_name));
    const std::string_view given = string(in.number(Field::name));
    const std::string_view name = given.empty() ? system_name : given;
    const FunctionId id =
        full_name.empty() ? builder_.function(has_native_form(name, system_name) ? short_name(name) : std::string(name),
                                              name, system_name)
                          : builder_.function(name, full_name, system_name);
    functions_.add(in.number(Field::id), {id, builder_.string(string(in.number(Field::filename)))});
  }

  void read_location(const Message& in) {
    using Field = proto::Location;
    frames_.clear();
    in.each(Field::line, [&](std::string_view bytes) {
      const Message line(bytes);
      const std::uint64_t id = line.number(proto::Line::function_id);
      if (id == 0) return;
      const NamedFunction function = functions_[id];
      if (data_.functions[function.id].name == StringId{}) return;
      frames_.push_back({function.id, function.file, static_cast<std::uint32_t>(line.number(proto::Line::line))});
    });
    const std::uint64_t mapping = in.number(Field::mapping_id);
    const ModuleId id = mapping == 0 ? ModuleId{} : modules_[mapping];
    const Module& module = data_.modules[id];
    // pprof holds an address inside the call, and the model the return address.
    const std::uint64_t offset = in.number(Field::address) + 1 - module.code_address + module.code_offset;
    locations_.add(in.number(Field::id), data_.locations.add({offset, id, builder_.chain(frames_)}));
  }

  void read_sample_types() {
    std::string seen;
    const bool spans_time = root_.number(proto::Profile::duration_nanos) != 0;
    // tcmalloc gives its profiles of allocations the types of its live ones, and marks them only in these ways.
    const bool bare_types_are_live =
        !spans_time && string(root_.number(proto::Profile::default_sample_type)) != "objects";
    root_.each(proto::Profile::sample_type, [&](std::string_view bytes) {
      const std::string_view type = string(Message(bytes).number(proto::ValueType::type));
      const std::string_view unit = string(Message(bytes).number(proto::ValueType::unit));
      const std::optional<Metric> metric = metric_of(type, unit, bare_types_are_live);
      if (metric && counts_bytes(*metric) && !is_bytes(unit))
        fail(ErrorCode::unsupported, "{}: {} is in \"{}\". Write the profile in bytes.", data_.metadata.source, type,
             unit);
      if (metric && (!data_.has(*metric) || type == to_string(*metric))) {
        data_.metrics[index_of(*metric)] = true;
        value_index_[index_of(*metric)] = value_count_;
      }
      seen += fmt::format("{}{}", value_count_++ == 0 ? "" : ", ", type);
    });
    if (spans_time && data_.has(Metric::inuse_space))
      data_.warnings.add("covers_a_period", {{"file", data_.metadata.source}});
    if (std::ranges::count(data_.metrics, true) == 0) {
      fail(ErrorCode::not_a_profile,
           "{}: a pprof file, but not of a heap: its sample types are \"{}\". Use a profile "
           "with inuse_space or alloc_space.",
           data_.metadata.source, seen);
    }
    const Message period_type(root_.bytes(proto::Profile::period_type));
    if (string(period_type.number(proto::ValueType::unit)) == "bytes") {
      interval_ = std::max(0.0, static_cast<double>(static_cast<std::int64_t>(root_.number(proto::Profile::period))));
    }
  }

  // Most samples share their labels with others, so each distinct run of bytes is decoded only once.
  LabelSetId read_labels(const Message& sample) {
    label_bytes_.clear();
    sample.each(proto::Sample::label,
                [&](std::string_view one) { (label_bytes_ += std::to_string(one.size()) + ':') += one; });
    const auto [known, added] = label_sets_.try_emplace(label_bytes_);
    if (!added) return known->second;
    LabelList labels;
    sample.each(proto::Sample::label, [&](std::string_view bytes) {
      using Field = proto::Label;
      const Message in(bytes);
      const bool is_number = in.number(Field::str) == 0 && (in.has(Field::num) || in.number(Field::num_unit) != 0);
      labels.push_back({std::string(string(in.number(Field::key))),
                        is_number ? std::to_string(static_cast<std::int64_t>(in.number(Field::num)))
                                  : std::string(string(in.number(Field::str))),
                        std::string(string(in.number(Field::num_unit))), is_number});
    });
    std::erase_if(labels, [&](const LabelText& label) {
      return !is_own_key(label.key) && dump_labels_.contains({label.key, label.value});
    });
    const auto id = std::ranges::find(labels, thread_id_key, &LabelText::key);
    if (id != labels.end() && std::ranges::count(labels, thread_key, &LabelText::key) == 0)
      labels.push_back({std::string(thread_key), 't' + id->value});
    return known->second = builder_.labels(std::move(labels));
  }

  void read_sample(const Message& in) {
    stack_.clear();
    in.each_number(proto::Sample::location_id, [&](std::uint64_t id) { stack_.push_back(locations_[id]); });
    const SampleId sample = data_.samples.add({data_.stacks.add(stack_), read_labels(in)});
    if (value_count_ != 0) read_foreign_values(in, sample);
  }

  void read_foreign_values(const Message& in, SampleId sample) {
    values_.clear();
    in.each_number(proto::Sample::value, [&](std::uint64_t value) {
      values_.push_back(static_cast<double>(static_cast<std::int64_t>(value)));
    });
    require(values_.size() == value_count_);
    const auto value = [&](Metric metric) { return data_.has(metric) ? values_[value_index_[index_of(metric)]] : 0.0; };
    for (const Metric space : {Metric::inuse_space, Metric::alloc_space}) {
      const double objects = value(objects_of(space));
      const double bytes = value(space);
      if (objects == 0 && bytes == 0) continue;
      const Usage usage = with_error(std::abs(objects), std::abs(bytes), interval_);
      add_measure(objects < 0 ? data_.base : data_.now, objects_of(space), sample, usage.objects);
      add_measure(bytes < 0 ? data_.base : data_.now, space, sample, usage.bytes);
      negative_ = negative_ || objects < 0 || bytes < 0;
    }
  }

  void describe_foreign_sides() {
    // Nothing names the process. Equal mappings are taken for one, which can only widen an interval.
    for (const Module& module : data_.modules) {
      if (module.main || module.path == "[vdso]") data_.layout = MixHash{}(data_.layout ^ module.code_address);
    }
    data_.now.families = {{data_.layout, 1}};
    // What cancelled out in someone else's diff had a sampling error too, which is now unknown.
    data_.now.interval = negative_ ? 0 : interval_;
    if (negative_) data_.base.families = {{~data_.layout, 1}};
  }

  std::string_view bytes_;
  Message root_;
  std::size_t max_bytes_;
  std::size_t string_bytes_ = 0;
  ProfileBuilder builder_;
  ProfileData& data_ = builder_.data;
  std::vector<std::string_view> strings_;
  IdMap<ModuleId> modules_;
  IdMap<NamedFunction> functions_;
  IdMap<LocationId> locations_;
  std::array<std::size_t, 4> value_index_ = {};
  std::size_t value_count_ = 0;
  double interval_ = 0;
  bool negative_ = false;
  std::vector<Frame> frames_;
  std::vector<LocationId> stack_;
  std::vector<double> values_;
  std::string label_bytes_;
  /// Our own files repeat these on each sample, for other readers.
  std::set<std::pair<std::string, std::string>> dump_labels_;
  std::unordered_map<std::string, LabelSetId> label_sets_;
};

}  // namespace

bool looks_like_pprof(std::string_view bytes) {
  // Text that starts with a newline also starts like a message, but has none of these small bytes.
  const std::string_view start = bytes.substr(0, 64);
  if (std::ranges::none_of(start, [](char c) { return c >= 1 && c <= 6; })) return false;
  const unsigned first = static_cast<unsigned char>(bytes[0]);
  return first >> 3U >= 1 && first >> 3U <= 15 && ((first & 7U) == 0 || (first & 7U) == 2);
}

ProfileData read_pprof(std::string_view bytes, const Metadata& origin, std::size_t max_bytes) {
  try {
    return PprofReader(bytes, origin, max_bytes).read();
  } catch (const protozero::end_of_buffer_exception&) {
    fail(ErrorCode::truncated, "{}: the pprof file is truncated or damaged. Copy or save it again.", origin.source);
  } catch (const protozero::exception&) {
    fail(ErrorCode::malformed, "{}: the pprof file is damaged. Copy or save it again.", origin.source);
  }
}

}  // namespace jeheap::detail
