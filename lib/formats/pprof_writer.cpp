#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <protozero/pbf_builder.hpp>
#include <vector>

#include "base/clock.hpp"
#include "base/intern.hpp"
#include "base/text.hpp"
#include "formats/memory_map.hpp"
#include "formats/pprof.hpp"
#include "formats/pprof_extension.hpp"
#include "model/frames/sites.hpp"
#include "model/labels.hpp"

namespace jeheap::detail {
namespace {

using protozero::pbf_builder;
using Root = proto::Profile;

class PprofWriter {
 public:
  explicit PprofWriter(const ProfileData& data)
      : data_(data),
        sites_(data),
        space_(data),
        mapping_ids_(data.modules.size()),
        location_ids_(data.locations.size()) {
    for (const Metric metric :
         {Metric::alloc_objects, Metric::alloc_space, Metric::inuse_objects, Metric::inuse_space}) {
      if (data.has(metric)) metrics_.push_back(metric);
    }
  }

  std::string write(Metric default_metric) && {
    for (const Metric metric : metrics_)
      write_type(Root::sample_type, to_string(metric), counts_bytes(metric) ? "bytes" : "count");
    // Ours comes early, so that a file cut between two fields is damaged rather than a smaller profile.
    std::vector<SampleId> samples;
    for (const SampleId sample : data_.samples.ids()) {
      if (!data_.is_empty(sample)) samples.push_back(sample);
    }
    out_.add_bytes(Root::extension, write_pprof_extension(data_, space_.order(), samples));
    write_samples(samples);
    for (const ModuleId module : space_.order()) write_mapping(module);
    for (const LocationId location : used_locations_) write_location(location);
    for (const Frame& frame : used_functions_) write_function(frame);
    write_description(default_metric);
    for (const StringId id : strings_.ids())
      out_.add_string(Root::string_table, strings_[id].data(), strings_[id].size());
    return std::move(bytes_);
  }

 private:
  // Strings in a protobuf must be valid UTF-8.
  std::int64_t string(std::string_view text) {
    const std::string valid = printable(text);
    return static_cast<std::int64_t>(strings_.intern(valid));
  }

  void write_type(Root field, std::string_view type, std::string_view unit) {
    pbf_builder<proto::ValueType> out(out_, field);
    out.add_int64(proto::ValueType::type, string(type));
    out.add_int64(proto::ValueType::unit, string(unit));
  }

  std::string encode_labels(LabelSetId set) {
    std::string bytes;
    pbf_builder<proto::Sample> sample(bytes);
    // pprof has labels only for samples. The pid is left out, as a server would make a new series of each restart.
    LabelList inherited = dump_labels(data_);
    std::erase_if(inherited, [](const LabelText& label) {
      return is_own_key(label.key) || label.key.empty() || label.value.empty();
    });
    for (const LabelText& label : labels_of(data_, set, inherited)) {
      pbf_builder<proto::Label> out(sample, proto::Sample::label);
      out.add_int64(proto::Label::key, string(label.key));
      if (label.is_number)
        out.add_int64(proto::Label::num, std::stoll(label.value));
      else
        out.add_int64(proto::Label::str, string(label.value));
      if (!label.unit.empty()) out.add_int64(proto::Label::num_unit, string(label.unit));
    }
    return bytes;
  }

  void write_samples(const std::vector<SampleId>& samples) {
    Table<LabelSetId, std::string> labels;
    for (const LabelSetId set : data_.label_sets.ids()) labels.add(encode_labels(set));
    // pprof's values are whole, and a mean's share for each label may be far below one. So what rounding takes from a
    // sample goes to the next of its stack. Being owed half is no reason to write a value of the other sign.
    Table<StackId, std::array<double, 4>> unwritten(data_.stacks.size());
    std::vector<std::uint64_t> ids;
    std::vector<std::int64_t> values;
    std::string bytes;
    for (const SampleId sample : samples) {
      ids.clear();
      for (const LocationId location : sites_.outside_allocator(data_.samples[sample].stack)) {
        std::uint64_t& id = location_ids_[location];
        if (id == 0) {
          used_locations_.push_back(location);
          id = used_locations_.size();
        }
        ids.push_back(id);
      }
      values.clear();
      for (const Metric metric : metrics_) {
        double& owed = unwritten[data_.samples[sample].stack][index_of(metric)];
        const double value = std::clamp(owed + data_.amount(sample, metric).net(), -9e18, 9e18);
        values.push_back(std::llround(owed != 0 && std::abs(value) <= 0.5 ? 0 : value));
        owed = value - static_cast<double>(values.back());
      }
      bytes.clear();
      pbf_builder<proto::Sample> out(bytes);
      out.add_packed_uint64(proto::Sample::location_id, ids.begin(), ids.end());
      out.add_packed_int64(proto::Sample::value, values.begin(), values.end());
      out_.add_message(Root::sample, bytes += labels[data_.samples[sample].labels]);
    }
  }

  void write_mapping(ModuleId id) {
    using Field = proto::Mapping;
    const Module& module = data_.modules[id];
    pbf_builder<Field> out(out_, Root::mapping);
    out.add_uint64(Field::id, mapping_ids_[id] = ++mapping_count_);
    out.add_uint64(Field::memory_start, space_.start(id));
    out.add_uint64(Field::memory_limit, space_.start(id) + module.code_size);
    out.add_uint64(Field::file_offset, module.code_offset);
    out.add_int64(Field::filename, string(module.path));
    out.add_int64(Field::build_id, string(module.build_id));
    // Marking a mismatch as done stops pprof from naming it from the file that we know to be wrong.
    out.add_bool(Field::has_functions, module.status != SymbolStatus::missing);
    for (const Field field : {Field::has_filenames, Field::has_line_numbers, Field::has_inline_frames}) {
      out.add_bool(field, module.status == SymbolStatus::dwarf);
    }
  }

  void write_location(LocationId id) {
    using Field = proto::Location;
    const Location& location = data_.locations[id];
    pbf_builder<Field> out(out_, Root::location);
    out.add_uint64(Field::id, location_ids_[id]);
    out.add_uint64(Field::mapping_id, mapping_ids_[location.module]);
    out.add_uint64(Field::address, space_.address(id) - 1);
    for (const Frame& frame : data_.chains[location.chain]) {
      const auto [entry, added] =
          function_ids_.try_emplace(pair_key(frame.function, frame.file), used_functions_.size() + 1);
      if (added) used_functions_.push_back(frame);
      pbf_builder<proto::Line> line(out, Field::line);
      line.add_uint64(proto::Line::function_id, entry->second);
      line.add_int64(proto::Line::line, frame.line);
    }
  }

  void write_function(const Frame& frame) {
    using Field = proto::Function;
    const Function& function = data_.functions[frame.function];
    pbf_builder<Field> out(out_, Root::function);
    out.add_uint64(Field::id, function_ids_.at(pair_key(frame.function, frame.file)));
    out.add_int64(Field::name, string(data_.text(function.name)));
    // pprof cuts the brackets out of a name that equals its system name.
    if (function.system_name != function.name)
      out.add_int64(Field::system_name, string(data_.text(function.system_name)));
    out.add_int64(Field::filename, string(data_.text(frame.file)));
    // A reader takes the arguments off a name that has no full one.
    const std::string_view name = data_.text(function.name);
    const bool is_plain = function.full_name == function.name && name.find_first_of("<(") == std::string_view::npos;
    full_names_.push_back(is_plain ? 0 : string(data_.text(function.full_name)));
  }

  void write_description(Metric default_metric) {
    out_.add_packed_int64(Root::full_names, full_names_.begin(), full_names_.end());
    if (data_.metadata.time) out_.add_int64(Root::time_nanos, to_nanoseconds(*data_.metadata.time));
    // Parca takes any profile with a duration for a change.
    if (data_.duration.count() != 0) out_.add_int64(Root::duration_nanos, data_.duration.count());
    write_type(Root::period_type, "space", "bytes");
    out_.add_int64(Root::period, std::llround(std::min(data_.now.interval, 9e18)));
    if (data_.now.inputs() > 1 || data_.now.divisor != 1) {
      out_.add_int64(Root::comment, string(fmt::format("jeheap: the sum of {}, divided by {:g}",
                                                       plural(data_.now.inputs(), "dump"), data_.now.divisor)));
    }
    for (const std::string& warning : data_.warnings.messages())
      out_.add_int64(Root::comment, string("jeheap: " + warning));
    if (data_.has(default_metric)) out_.add_int64(Root::default_sample_type, string(to_string(default_metric)));
  }

  const ProfileData& data_;
  Sites sites_;
  AddressSpace space_;
  std::vector<Metric> metrics_;
  std::string bytes_;
  pbf_builder<Root> out_{bytes_};
  TextSet<StringId> strings_;
  Table<ModuleId, std::uint64_t> mapping_ids_;
  std::uint64_t mapping_count_ = 0;
  Table<LocationId, std::uint64_t> location_ids_;
  std::vector<LocationId> used_locations_;
  NumberMap<std::uint64_t> function_ids_;
  std::vector<Frame> used_functions_;
  std::vector<std::int64_t> full_names_;
};

}  // namespace

std::string write_pprof(const ProfileData& data, Metric default_metric) {
  return PprofWriter(data).write(default_metric);
}

}  // namespace jeheap::detail
