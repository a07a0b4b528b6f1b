#include "formats/pprof_extension.hpp"

#include <bit>
#include <cmath>
#include <protozero/iterators.hpp>
#include <protozero/pbf_builder.hpp>

#include "base/fail.hpp"
#include "base/intern.hpp"
#include "formats/dump_notes.hpp"
#include "formats/protobuf.hpp"

namespace jeheap::detail {
namespace {

using protozero::pbf_builder;
using Tag = protozero::pbf_tag_type;

constexpr std::uint32_t format_version = 1;

enum class Extension : Tag {
  version = 1,
  now = 2,
  base = 3,
  module = 4,
  warning = 5,
  layout = 6,
  pid = 7,
  sequence = 8,
  host = 9,
  label = 10,
  memory = 11,
  coded_warning = 12,
  kept_dump_key = 13,
  dropped_dump_key = 14,
  facts = 15,
  timed = 16,
  ages = 17,
};
enum class SideField : Tag { divisor = 1, interval = 2, families = 3, column = 4 };
enum class Column : Tag { metric = 1, measures = 2, indices = 3 };
enum class ModuleField : Tag {
  status = 1,
  flags = 2,
  variant = 3,
  inode = 4,
  problem = 5,
  coded_problem = 6,
  distinct_name = 7
};
enum class LabelField : Tag { key = 1, value = 2 };

constexpr std::array module_flags = {&Module::main, &Module::deleted, &Module::allocator, &Module::image_relative};

// Samples of one size class have equal measures, so a list of the distinct ones keeps the file small.
void write_column(pbf_builder<Column> out, Metric metric, const Side& side, const std::vector<SampleId>& samples) {
  enum class MeasureId : std::uint32_t {};
  using Bits = std::array<std::uint64_t, 3>;
  Table<MeasureId, Bits> distinct;
  Interner<MeasureId> interner;
  out.add_uint32(Column::metric, static_cast<std::uint32_t>(metric));
  {
    protozero::packed_field_uint32 indices(out, static_cast<Tag>(Column::indices));
    for (const SampleId sample : samples) {
      indices.add_element(
          static_cast<std::uint32_t>(interner.intern(distinct, std::bit_cast<Bits>(side[metric][sample]))));
    }
  }
  protozero::packed_field_fixed64 measures(out, static_cast<Tag>(Column::measures));
  for (const Bits& bits : distinct) {
    for (const std::uint64_t word : bits) measures.add_element(word);
  }
}

void write_side(pbf_builder<SideField> out, const ProfileData& data, const Side& side,
                const std::vector<SampleId>& samples) {
  out.add_double(SideField::divisor, side.divisor);
  out.add_double(SideField::interval, side.interval);
  std::vector<std::uint64_t> families;
  for (const auto& [family, dumps] : side.families) families.insert(families.end(), {family, dumps});
  out.add_packed_uint64(SideField::families, families.begin(), families.end());
  for (const Metric metric : all_metrics) {
    if (data.has(metric)) write_column({out, SideField::column}, metric, side, samples);
  }
}

void write_module(pbf_builder<ModuleField> out, const Module& module) {
  std::uint32_t flags = 0;
  for (std::size_t bit = 0; bit < module_flags.size(); ++bit) flags |= (module.*module_flags[bit] ? 1U : 0U) << bit;
  out.add_uint32(ModuleField::status, static_cast<std::uint32_t>(module.status));
  out.add_uint32(ModuleField::flags, flags);
  out.add_uint32(ModuleField::variant, module.variant);
  out.add_uint64(ModuleField::inode, module.inode);
  if (!module.distinct_name.empty()) out.add_string(ModuleField::distinct_name, module.distinct_name);
  if (!module.problem) return;
  out.add_string(ModuleField::problem, module.problem->message);
  out.add_string(ModuleField::coded_problem, encode_warning(*module.problem));
}

void read_column(const Message& in, Side& side, ProfileData& data) {
  const std::uint64_t metric = in.number(Column::metric);
  const std::string_view measures = in.bytes(Column::measures);
  require(metric < all_metrics.size());
  auto& column = side[all_metrics[metric]] = {};
  in.each_number(Column::indices, [&](std::uint64_t index) {
    require(index < measures.size() / sizeof(Measure));
    const protozero::const_fixed_iterator<double> parts(&measures[index * sizeof(Measure)]);
    const Measure measure{parts[0], parts[1], parts[2]};
    require(std::isfinite(measure.value) && measure.value >= 0 && !(measure.variance < 0));
    column.add(measure);
  });
  require(column.size() == data.samples.size());
  data.metrics[metric] = true;
}

void read_side(const Message& in, Side& side, ProfileData& data) {
  side.divisor = std::bit_cast<double>(in.number(SideField::divisor));
  side.interval = std::bit_cast<double>(in.number(SideField::interval));
  std::vector<std::uint64_t> families;
  in.each_number(SideField::families, [&](std::uint64_t number) { families.push_back(number); });
  require(!families.empty() && families.size() % 2 == 0 && side.divisor > 0 && side.interval >= 0 &&
          side.interval < 0x1p64);
  for (std::size_t i = 0; i < families.size(); i += 2) side.families[families[i]] = families[i + 1];
  in.each(SideField::column, [&](std::string_view column) { read_column(Message(column), side, data); });
}

void read_module(const Message& in, Module& module) {
  require(in.number(ModuleField::status) <= index_of(SymbolStatus::dwarf));
  module.status = static_cast<SymbolStatus>(in.number(ModuleField::status));
  const std::uint64_t flags = in.number(ModuleField::flags);
  for (std::size_t bit = 0; bit < module_flags.size(); ++bit) module.*module_flags[bit] = (flags >> bit & 1U) != 0;
  module.variant = static_cast<std::uint32_t>(in.number(ModuleField::variant));
  module.inode = in.number(ModuleField::inode);
  module.distinct_name = in.bytes(ModuleField::distinct_name);
  if (in.has(ModuleField::coded_problem))
    module.problem = decode_warning(in.bytes(ModuleField::coded_problem));
  else if (const std::string_view text = in.bytes(ModuleField::problem); !text.empty())
    module.problem = make_warning("other", {{"text", text}});
}

std::map<std::string, std::string> labels_in(const Message& root) {
  std::map<std::string, std::string> labels;
  root.each(Extension::label, [&](std::string_view one) {
    const Message label(one);
    labels[std::string(label.bytes(LabelField::key))] = label.bytes(LabelField::value);
  });
  return labels;
}

}  // namespace

std::string write_pprof_extension(const ProfileData& data, const std::vector<ModuleId>& modules,
                                  const std::vector<SampleId>& samples) {
  std::string bytes;
  pbf_builder<Extension> out(bytes);
  out.add_uint32(Extension::version, format_version);
  write_side({out, Extension::now}, data, data.now, samples);
  if (data.is_diff()) write_side({out, Extension::base}, data, data.base, samples);
  for (const ModuleId id : modules) write_module({out, Extension::module}, data.modules[id]);
  for (const Warning& warning : data.warnings.details()) {
    out.add_string(Extension::warning, warning.message);
    out.add_string(Extension::coded_warning, encode_warning(warning));
  }
  for (const auto& [key, kept] : data.dump_keys)
    out.add_string(kept ? Extension::kept_dump_key : Extension::dropped_dump_key, key);
  out.add_uint64(Extension::layout, data.layout);
  if (data.metadata.pid) out.add_uint64(Extension::pid, *data.metadata.pid);
  if (data.metadata.sequence) out.add_uint64(Extension::sequence, *data.metadata.sequence);
  out.add_string(Extension::host, data.metadata.host);
  out.add_string(Extension::facts, encode_facts(data.facts));
  out.add_bool(Extension::timed, data.facts.timed);
  if (data.ages.size() != 0 && !samples.empty()) {
    protozero::packed_field_uint64 ages(out, static_cast<Tag>(Extension::ages));
    for (const SampleId sample : samples) {
      for (const float tenth : data.ages[sample])
        ages.add_element(static_cast<std::uint64_t>(std::min(tenth, 0x1p62F)));
    }
  }
  if (const auto& use = data.metadata.memory) {
    const std::array figures = {use->allocated, use->active, use->resident, use->rss};
    out.add_packed_uint64(Extension::memory, figures.begin(), figures.end());
  }
  for (const auto& [key, value] : data.metadata.labels) {
    pbf_builder<LabelField> label(out, Extension::label);
    label.add_string(LabelField::key, key);
    label.add_string(LabelField::value, value);
  }
  return bytes;
}

std::map<std::string, std::string> read_dump_labels(std::string_view bytes) {
  const Message root(bytes);
  return root.has(Extension::base) ? std::map<std::string, std::string>() : labels_in(root);
}

void read_pprof_extension(std::string_view bytes, ProfileData& data) {
  const Message root(bytes);
  if (root.number(Extension::version) > format_version) {
    fail(ErrorCode::unsupported, "{}: a later jeheap wrote this file. Upgrade jeheap to read it.",
         data.metadata.source);
  }
  read_side(Message(root.bytes(Extension::now)), data.now, data);
  if (root.has(Extension::base)) read_side(Message(root.bytes(Extension::base)), data.base, data);
  std::size_t module = 0;
  root.each(Extension::module, [&](std::string_view one) {
    require(++module < data.modules.size());
    read_module(Message(one), data.modules[static_cast<ModuleId>(module)]);
  });
  root.each(Extension::coded_warning, [&](std::string_view line) { data.warnings.add(decode_warning(line)); });
  if (!root.has(Extension::coded_warning))
    root.each(Extension::warning, [&](std::string_view text) { data.warnings.add("other", {{"text", text}}); });
  data.metadata.labels = labels_in(root);
  root.each(Extension::kept_dump_key, [&](std::string_view key) { data.dump_keys.emplace(key, true); });
  root.each(Extension::dropped_dump_key, [&](std::string_view key) { data.dump_keys.emplace(key, false); });
  AgeTenths tenths = {};
  std::size_t count = 0;
  root.each_number(Extension::ages, [&](std::uint64_t amount) {
    tenths[count++ % tenths.size()] = static_cast<float>(amount);
    if (count % tenths.size() == 0) data.ages.add(tenths);
  });
  require(count == 0 || count == data.samples.size() * tenths.size());
  std::vector<std::uint64_t> figures;
  root.each_number(Extension::memory, [&](std::uint64_t figure) { figures.push_back(figure); });
  if (figures.size() >= 4) data.metadata.memory = MemoryUse{figures[0], figures[1], figures[2], figures[3]};
  data.layout = root.number(Extension::layout);
  data.metadata.host = root.bytes(Extension::host);
  data.facts = decode_facts(root.bytes(Extension::facts));
  // Release 1.0 also stored a file's time, but had a host only from a dump that recorded both.
  data.facts.timed = root.number(Extension::timed) != 0 || !data.metadata.host.empty();
  if (root.has(Extension::pid)) data.metadata.pid = root.number(Extension::pid);
  if (root.has(Extension::sequence)) data.metadata.sequence = root.number(Extension::sequence);
}

}  // namespace jeheap::detail
