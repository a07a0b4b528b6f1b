#include "inspect/inspection.hpp"

#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/gzip.hpp"
#include "inspect/census.hpp"
#include "inspect/sampled_sites.hpp"

namespace jeheap::detail {
namespace {

// These compress or encode pointers, or hand them to the kernel where it does not show them.
void warn_of_hidden_pointers(const Target& target, bool has_lost, Warnings& warnings) {
  constexpr auto signs =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"libjvm.so", "the JVM"},
                                                                    {"libnode.so", "V8"},
                                                                    {"libv8.so", "V8"},
                                                                    {"libcoreclr.so", ".NET"},
                                                                    {"libmozjs", "SpiderMonkey"},
                                                                    {"anon_inode:[io_uring]", "io_uring"},
                                                                    {"[aio]", "the kernel's asynchronous I/O"}});
  for (const TargetMapping& mapping : target.mappings) {
    const std::string_view name = file_name(mapping.path);
    if (name == "node") warnings.add("pointers_hidden", {{"runtime", "V8"}});
    for (const auto& [start, runtime] : signs) {
      // The kernel's pointers matter only to what is lost, but a runtime's also decide who seems to hold the rest.
      if (name.starts_with(start) && (has_lost || mapping.is_file()))
        warnings.add("pointers_hidden", {{"runtime", runtime}});
    }
  }
  if (!target.pid && has_lost) warnings.add("pointers_in_kernel");
}

void warn_of_doubtful_holders(const Ownership& ownership, const HolderNames& names, Warnings& warnings,
                              std::uint64_t heap_bytes) {
  constexpr std::uint64_t least = 256U << 10U;
  std::map<std::uint32_t, std::uint64_t> by_holder;
  for (const auto& [owner, bytes] : ownership.doubtful_bytes())
    by_holder[names.parts[names.part_of_owner[owner]].holder] += bytes;
  for (const auto& [holder, bytes] : by_holder) {
    if (bytes >= std::max(least, heap_bytes / 100))
      warnings.add("holder_in_doubt", {{"bytes", bytes}, {"holder", names.holders[holder].name}});
  }
}

// Without this, a process that grows outside its heap would seem to have been looked at whole.
void warn_of_other_memory(const DumpNotes& notes, const Inspection& result, Warnings& warnings) {
  constexpr std::uint64_t least = 32U << 20U;
  if (!notes.metadata.memory || !notes.facts.kernel) return;
  std::uint64_t explained = result.bytes + notes.facts.kernel->file;
  for (const Inspection::SizeClass& one : result.size_classes) explained += one.free;
  if (const std::uint64_t rest = Range{explained, notes.metadata.memory->rss}.size();
      rest >= std::max(least, result.bytes / 3))
    warnings.add("memory_outside_objects", {{"bytes", rest}});
}

Inspection inspect_alone(const std::string& input, const InspectOptions& options) {
  OpenedProcess process(input, {.binaries = options.symbols.binaries, .sysroot = options.symbols.sysroot});
  return inspect_process(process, options);
}

EarlierInspection read_base(const InspectOptions& options) {
  EarlierHolders holders;
  if (names_process(options.base)) {
    const Inspection earlier = inspect_alone(options.base, options);
    for (const Holder& one : earlier.holders) holders[one.name] = {one.kind, holders[one.name].bytes + one.bytes};
    holders[earlier.lost.name].bytes = earlier.lost.bytes;
    return {std::string(earlier.profile.name()), std::move(holders)};
  }
  const Buffer bytes = read_all(open_input(options.base).get(), options.base, LoadOptions().max_bytes);
  if (!is_gzip(bytes.view())) return read_inspection_json(bytes.view(), options.base);
  const Profile profile = parse(bytes.view(), options.base);
  const ProfileData& data = data_of(profile);
  for (const SampleId id : data.samples.ids()) {
    const std::string holder(label_value(data, data.samples[id].labels, holder_key));
    if (holder.empty() || !data.has(Metric::inuse_space))
      fail(ErrorCode::invalid_argument,
           "{}: this profile has no holders. Compare with a core, or with what `jeheap inspect` saved.", options.base);
    holders[holder].bytes += static_cast<std::uint64_t>(std::min(data.now[Metric::inuse_space][id].value, 0x1p56));
  }
  return {std::string(profile.name()), std::move(holders)};
}

void compare(EarlierHolders earlier, Inspection& result) {
  const auto set_change = [&](Holder& holder) {
    const auto known = earlier.extract(holder.name);
    holder.change = static_cast<std::int64_t>(holder.bytes - (known ? known.mapped().bytes : 0));
  };
  set_change(result.lost);
  for (Holder& holder : result.holders) set_change(holder);
  for (const auto& [name, gone] : earlier)
    result.holders.push_back({.name = name,
                              .kind = gone.kind.value_or(HolderKind::global),
                              .change = -static_cast<std::int64_t>(gone.bytes)});
}

}  // namespace

Inspection inspect_process(OpenedProcess& process, const InspectOptions& options) {
  const auto progress = [&](std::string_view step) {
    if (options.on_progress) options.on_progress(step);
  };
  Namer namer(options.symbols);
  // The process may end once it has been let go, and its files then be out of reach.
  for (const TargetModule& module : process.modules) static_cast<void>(module.file());
  const ProcessTrailer trailer(process);
  if (trailer.view && !trailer.view->root.empty()) namer.add_system(trailer.view->root);
  const std::unique_ptr<HeapScan> scan = scan_heap(process, options);
  progress("following the pointers");
  const Ownership ownership(scan->graph);
  progress("naming the holders");
  Warnings warnings = scan->warnings;
  const HolderNames names(process, *scan, ownership, namer, warnings);
  const Census census(*scan, ownership, names);
  SampledSites sampled(*scan, ownership, names, trailer, options.query, namer, warnings);

  ProfileData profile = census.profile();
  profile.metadata = trailer.description.notes.metadata;
  profile.metadata.source = process.target->name;
  profile.metadata.memory.reset();
  profile.facts.name = trailer.description.notes.facts.name;
  Inspection result{to_profile(ProfileData())};
  census.fill(result, sampled.by_part);
  result.sites = std::move(sampled.sites);
  result.paused_seconds = scan->paused.count();
  warn_of_doubtful_holders(ownership, names, warnings, result.bytes);
  if (const std::uint64_t bytes = ownership.bytes_behind_tags(); bytes != 0)
    warnings.add("lost_in_doubt", {{"bytes", bytes}});
  warn_of_hidden_pointers(*process.target, result.lost.objects != 0, warnings);
  if (process.target->pid) warn_of_other_memory(trailer.description.notes, result, warnings);
  // The profile may be saved, and read with nothing beside it.
  profile.warnings.add_all(warnings.details());
  result.profile = to_profile(std::move(profile));
  warnings.copy_to(result);
  return result;
}

Inspection inspect_input(const std::string& input, const InspectOptions& options) {
  // A base that cannot be read must not cost the process a pause.
  const std::optional<EarlierInspection> earlier =
      options.base.empty() ? std::nullopt : std::optional(read_base(options));
  Inspection result = inspect_alone(input, options);
  if (!earlier) return result;
  compare(earlier->holders, result);
  if (!earlier->program.empty() && earlier->program != result.profile.name()) {
    Warnings warnings;
    warnings.add("base_of_other_program", {{"base", earlier->program}, {"program", result.profile.name()}});
    warnings.copy_to(result);
  }
  return result;
}

}  // namespace jeheap::detail
