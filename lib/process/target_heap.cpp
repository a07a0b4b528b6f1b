#include "process/target_heap.hpp"

#include <fmt/format.h>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "process/extents.hpp"
#include "runtime/jemalloc.hpp"
#include "runtime/setup_problems.hpp"

namespace jeheap::detail {
namespace {

using Layout = JemallocLayout;

// The root of the extent map alone takes this much, even where pages have 64 KiB.
constexpr std::uint64_t least_zeroed_bytes = 512U << 10U;
constexpr std::size_t most_size_classes = 255;

bool is_named_jemalloc(const TargetModule& module) { return contains(file_name(module.path), "jemalloc"); }

bool is_hash_table(std::string_view table, const TargetModule& module) {
  constexpr std::uint32_t most_lg_buckets = 32;
  return field_at<std::uint32_t>(table, Layout::table_lg_buckets) - 1 < most_lg_buckets &&
         module.has_code_at(field_at(table, Layout::table_hash)) &&
         module.has_code_at(field_at(table, Layout::table_compare)) && field_at(table, Layout::table_cells) % 64 == 0;
}

// The table of sizes starts with 8 or 16, and has four classes for each doubling, up to the end of the address space.
std::vector<std::uint64_t> size_classes_in(std::string_view bytes) {
  constexpr std::size_t least_size_classes = 200;
  std::vector<std::uint64_t> sizes = {field_at(bytes, 0)};
  for (std::uint64_t next = 0; sizes.size() < most_size_classes &&
                               (next = field_at(bytes, sizes.size() * word_size)) > sizes.back() &&
                               next <= 2 * sizes.back() && next % word_size == 0;)
    sizes.push_back(next);
  return sizes.size() >= least_size_classes ? sizes : std::vector<std::uint64_t>();
}

}  // namespace

TargetHeap::TargetHeap(const Target& target, const TargetModule& home, const Controls& names)
    : module(&home), controls(names), target_(&target) {
  is_profiling = flag("opt.prof").value_or(false);
  for (const std::string_view known : jemalloc_prefixes) {
    if (!known.empty() && !home.find_text(configuration_variable(known)).empty()) prefix = known;
  }
  // Forks and snapshots report any version, so the names in the tree are the better guide.
  if (controls.has("opt.hpa"))
    layout = controls.has("opt.disable_large_size_classes") ? &layout_5_3_1 : &layout_5_3_0;
  else if (controls.has("prof.log_start"))
    layout = &layout_5_2;
  else
    return;
  search_variables();
  if (flag("opt.disable_large_size_classes") == true)
    large_padding = flag("opt.cache_oblivious") == false ? 0 : pages.size();
}

void TargetHeap::search_variables() {
  // No other pointer comes after this many empty slots as surely as the first of the extent map's does.
  constexpr std::uint64_t least_gap = 8192;
  constexpr std::uint64_t slots_tried = 3;
  constexpr std::size_t most_pointers = 1U << 20U;
  constexpr std::size_t overlap = (most_size_classes + 1) * word_size;
  RecordBatch pointees;
  std::vector<std::uint64_t> variables;
  std::uint64_t last_used = 0;
  Range after_gap;
  const auto search = [&](std::uint64_t start, std::string_view bytes) {
    for (std::size_t at = 0; at < bytes.size(); at += word_size) {
      const std::uint64_t word = field_at(bytes, at);
      if (word == 0) continue;
      if (word <= 2 * word_size && class_sizes.empty()) class_sizes = size_classes_in(bytes.substr(at));
      if (start + at > std::exchange(last_used, start + at) + least_gap)
        after_gap = {start + at, start + at + slots_tried * word_size};
      const TargetMapping* const mapping = word % word_size == 0 ? target_->mapping_at(word) : nullptr;
      if (mapping == nullptr || !mapping->writable || mapping->is_file()) continue;
      if (after_gap.holds(start + at) && extent_map == 0) try_as_extent_map(start + at, word);
      if (!is_profiling) continue;
      if (at >= Layout::table_cells && is_hash_table(bytes.substr(at - Layout::table_cells), *module))
        stack_tables.push_back(start + at - Layout::table_cells);
      if (variables.size() == most_pointers) continue;
      variables.push_back(start + at);
      pointees.add(word, std::max(layout_5_3_0.thread_sites, layout_5_3_1.thread_sites) + Layout::table_size);
    }
  };
  for (const TargetModule::Segment& segment : module->segments) {
    if (segment.writable)
      target_->scan({segment.stored.end / word_size * word_size, segment.range.end}, overlap, search);
  }
  pointees.read(*target_);
  find_thread_tree(pointees, variables);
}

void TargetHeap::try_as_extent_map(std::uint64_t slot, std::uint64_t leaf) {
  for (const JemallocPages& tried : known_page_sizes) {
    const std::optional<std::uint64_t> index = index_of_leaf(*target_, leaf, tried);
    const std::uint64_t root = slot - word_size * index.value_or(0);
    if (!index || !module->has_variable_at(root) || !module->has_variable_at(root + tried.level_bytes() - 1)) continue;
    extent_map = root;
    pages = tried;
    return;
  }
}

// A thread's record has a table with the same hash function as that of the stacks. Where it has it also tells apart
// the two layouts that snapshots between 5.3.0 and 5.3.1 may have.
void TargetHeap::find_thread_tree(const RecordBatch& pointees, const std::vector<std::uint64_t>& variables) {
  for (const std::uint64_t table : stack_tables) {
    const std::uint64_t hash = target_->word_at(table + Layout::table_hash);
    for (std::size_t i = 0; i < pointees.size(); ++i) {
      for (const Layout* one : {layout, layout == &layout_5_3_0 ? &layout_5_3_1 : layout}) {
        if (field_at(pointees[i], one->thread_sites + Layout::table_hash) != hash) continue;
        layout = one;
        thread_tree = variables[i];
        stack_tables = {table};
        return;
      }
    }
  }
}

std::optional<bool> TargetHeap::flag_at(std::uint64_t address) const {
  const std::string byte = address == 0 ? "" : target_->bytes_at(address, 1);
  return byte.empty() || static_cast<unsigned char>(byte[0]) > 1 ? std::nullopt : std::optional(byte[0] == 1);
}

std::optional<bool> TargetHeap::flag(std::string_view name) const { return flag_at(controls.variable(name)); }

std::optional<bool> TargetHeap::switch_state(std::string_view name) const {
  return flag_at(controls.switch_variable(name));
}

std::optional<std::uint64_t> TargetHeap::number(std::string_view name) const {
  const std::string bytes = target_->bytes_at(controls.variable(name), word_size);
  return bytes.size() == word_size ? std::optional(field_at(bytes, 0)) : std::nullopt;
}

bool TargetHeap::dumps_weights() const {
  return layout->has_weights && !stack_tables.empty() &&
         flag_at(controls.unbias_variable(target_->word_at(stack_tables[0] + Layout::table_hash))).value_or(true);
}

std::string TargetHeap::description() const {
  const std::string version = controls.version();
  return fmt::format("jemalloc {} in {}", version.empty() ? "of an unknown version" : version, file_name(module->path));
}

std::string describe_resident_set(const Target& target) {
  DumpNotes notes;
  target.describe(notes);
  const DumpFacts& facts = notes.facts;
  if (!facts.kernel || !notes.metadata.memory) return {};
  const auto bytes = [](std::uint64_t count) { return format_bytes(static_cast<double>(count)); };
  const std::uint64_t rss = notes.metadata.memory->rss;
  const std::uint64_t stacks = facts.stacks.value_or(0);
  std::string text = fmt::format(" Its RSS is {}: {} anonymous, {}{} of files and {} shared.", bytes(rss),
                                 bytes(Range{facts.kernel->file + facts.kernel->shared + stacks, rss}.size()),
                                 facts.stacks ? bytes(stacks) + " of stacks, " : "", bytes(facts.kernel->file),
                                 bytes(facts.kernel->shared));
  const auto largest = std::ranges::max_element(facts.mappings, {}, [](const auto& one) { return one.second.used; });
  if (largest != facts.mappings.end() && largest->second.used > rss / 10)
    text += fmt::format(" Of that, {} is in {}.", bytes(largest->second.used), largest->first);
  return text;
}

std::vector<TargetHeap> find_heaps(const Target& target, const TargetModules& modules) {
  std::vector<TargetHeap> heaps;
  const TargetModule* unreadable = nullptr;
  for (const TargetModule& module : modules) {
    const bool is_likely = is_named_jemalloc(module) || module.zeroed_bytes() >= least_zeroed_bytes;
    if (!is_likely && !module.is_program) continue;
    if (const std::optional<Controls> controls = Controls::in(module))
      heaps.emplace_back(target, module, *controls);
    else if (is_likely && !target.pid && module.file().empty() && (unreadable == nullptr || is_named_jemalloc(module)))
      unreadable = &module;
  }
  std::ranges::stable_partition(heaps, [](const TargetHeap& heap) { return heap.module->is_program; });
  if (heaps.empty() && unreadable != nullptr) {
    fail(ErrorCode::io,
         "{}: a core lacks its program's code, and {} is not here, or is another build{}. Pass it with {}, or its root "
         "with {}.",
         target.name, unreadable->path, unreadable->build_id.empty() ? "" : " than " + unreadable->build_id,
         option("SymbolizerOptions::binaries"), option("SymbolizerOptions::sysroot"));
  }
  if (heaps.empty() && !target.damage.empty())
    fail(ErrorCode::truncated, "{}: {}, and no jemalloc was found in the rest. Copy it again.", target.name,
         target.damage);
  if (heaps.empty()) {
    fail(ErrorCode::no_jemalloc,
         "{}: there is no jemalloc in the process. Start it under `jeheap run`, or with LD_PRELOAD=libjemalloc.so.2.{}",
         target.name, describe_resident_set(target));
  }
  if (const auto old = std::ranges::find(heaps, nullptr, &TargetHeap::layout); old != heaps.end()) {
    fail(ErrorCode::unsupported,
         "{}: its {} is older than 5.2, and its layout is unknown. Have the process write a dump itself.", target.name,
         old->description());
  }
  const auto is_idle = [](const TargetHeap& heap) { return heap.extent_map == 0 && !heap.is_profiling; };
  if (!std::ranges::all_of(heaps, is_idle)) std::erase_if(heaps, is_idle);
  return heaps;
}

}  // namespace jeheap::detail
