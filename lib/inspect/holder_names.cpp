#include "inspect/holder_names.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "inspect/inspection.hpp"
#include "inspect/stack_frames.hpp"
#include "model/frames/known_names.hpp"
#include "model/frames/short_name.hpp"
#include "symbolize/demangle.hpp"

namespace jeheap::detail {
namespace {

// Finding a variable's members reads all of its module's DWARF, and unwinding a stack opens every module.
constexpr double least_share_for_detail = 0.002;

class HolderSorter {
 public:
  HolderSorter(const OpenedProcess& process, const HeapScan& scan, const Ownership& ownership, Namer& namer,
               HolderNames& names)
      : process_(process),
        scan_(scan),
        ownership_(ownership),
        namer_(namer),
        names_(names),
        frames_(process, scan.threads) {
    for (const Root& root : ownership.roots()) total_ += ownership.bytes_through(root.object);
  }

  void sort_roots(Warnings& warnings) {
    const std::vector<Root>& roots = ownership_.roots();
    names_.part_of_owner.resize(Ownership::first_root + roots.size());
    std::map<std::uint32_t, std::vector<std::uint32_t>> by_source;
    for (std::uint32_t i = 0; i < roots.size(); ++i) by_source[roots[i].source].push_back(i);
    for (auto& [number, indices] : by_source) {
      const RootSource& source = scan_.sources[number];
      if (source.kind == RootSource::Kind::variables) {
        std::ranges::sort(indices, {}, [&](std::uint32_t i) { return roots[i].place; });
        sort_variables(*source.module, indices, warnings);
        continue;
      }
      const bool is_named = source.kind == RootSource::Kind::named;
      const std::uint32_t whole = is_named ? part(HolderKind::mapping, source.name) : 0;
      if (number == HeapScan::allocator_source) names_.parts[whole].is_allocators = true;
      for (const std::uint32_t i : indices) assign(i, is_named ? whole : part_in_thread(source, roots[i]));
    }
  }

  void name_types() {
    for (const ObjectTypes::Vtable& vtable : scan_.types.vtables()) {
      const TargetModule* const module =
          vtable.mangled_type.empty() ? module_at(process_.modules, vtable.address) : nullptr;
      NameSource* const source = module != nullptr ? source_of(*module) : nullptr;
      const ElfFile::Variable* const symbol =
          source != nullptr ? source->variable_at(vtable.address - module->bias) : nullptr;
      names_.types.push_back(
          type_named_by(demangle(symbol != nullptr ? std::string(symbol->symbol) : "_ZTS" + vtable.mangled_type)));
    }
  }

 private:
  NameSource* source_of(const TargetModule& module) {
    const auto [known, added] = sources_.try_emplace(&module);
    if (added) known->second = namer_.source_of(module.file(), module.path, module.build_id);
    return known->second;
  }

  std::uint32_t part(HolderKind kind, const std::string& name, const std::string& member = {}) {
    const auto [holder, is_new_holder] =
        holders_.try_emplace({kind, name}, static_cast<std::uint32_t>(names_.holders.size()));
    if (is_new_holder) names_.holders.push_back({name, kind});
    const auto [found, added] =
        parts_.try_emplace({holder->second, member}, static_cast<std::uint32_t>(names_.parts.size()));
    if (added) names_.parts.push_back({holder->second, name + member});
    return found->second;
  }

  [[nodiscard]] std::uint64_t bytes_of(std::uint32_t root) const {
    return ownership_.bytes_through(ownership_.roots()[root].object);
  }
  [[nodiscard]] bool deserves_detail(std::uint64_t bytes) const {
    return static_cast<double>(bytes) >= least_share_for_detail * static_cast<double>(total_);
  }

  void assign(std::uint32_t root, std::uint32_t to_part) {
    names_.part_of_owner[Ownership::first_root + root] = to_part;
    ObjectId& largest = names_.parts[to_part].largest_root;
    if (largest == no_object || bytes_of(root) > ownership_.bytes_through(largest))
      largest = ownership_.roots()[root].object;
  }

  void sort_variables(const TargetModule& module, const std::vector<std::uint32_t>& indices, Warnings& warnings) {
    NameSource* const source = source_of(module);
    const auto address_of = [&](std::uint32_t root) { return ownership_.roots()[root].place - module.bias; };
    const auto variable_of = [&](std::uint32_t root) {
      return source != nullptr ? source->variable_at(address_of(root)) : nullptr;
    };
    std::map<std::uint64_t, std::uint64_t> bytes_by_variable;
    for (const std::uint32_t root : indices) {
      if (const ElfFile::Variable* const variable = variable_of(root))
        bytes_by_variable[variable->extent.start] += bytes_of(root);
    }
    std::vector<std::uint64_t> large;
    for (const auto& [start, bytes] : bytes_by_variable) {
      if (deserves_detail(bytes) && source->variable_at(start)->extent.end > start + word_size) large.push_back(start);
    }
    VariableMembers members = large.empty() ? VariableMembers() : source->members_of(large);

    // With no symbols, pointers that lie as close as a container's do are taken for one variable.
    constexpr std::uint64_t widest_gap = 24;
    Range unnamed;
    std::uint64_t unnamed_bytes = 0;
    const ElfFile::Variable* last = nullptr;
    std::string name;
    for (const std::uint32_t root : indices) {
      const std::uint64_t address = address_of(root);
      const ElfFile::Variable* variable = variable_of(root);
      // A twin may be only a cursor or a copy, so the warning about missing symbols stands.
      if (variable == nullptr) unnamed_bytes += bytes_of(root);
      if (variable == nullptr && source != nullptr && deserves_detail(bytes_of(root)))
        variable = named_twin(ownership_.roots()[root], *source, module);
      std::string_view member;
      if (variable == nullptr) {
        unnamed = {unnamed.empty() || address > unnamed.end + widest_gap ? address : unnamed.start, address + 1};
        name = fmt::format("{}+{:#x}", file_name(module.path), unnamed.start);
      } else {
        if (variable != last) name = demangle(variable->symbol);
        for (const VariableMember& one : members[variable->extent.start]) {
          if (one.offsets.holds(address - variable->extent.start)) member = one.path;
        }
      }
      last = variable;
      assign(root, part(HolderKind::global, name, std::string(member)));
    }
    constexpr std::uint64_t least_unnamed = 1U << 20U;
    if (unnamed_bytes > std::max(least_unnamed, total_ / 50))
      warnings.add("holders_unnamed", {{"bytes", unnamed_bytes}, {"module", module.path}});
  }

  // The first variable that points to an object owns it. In a stripped file that may be a static one, while an
  // exported one that points there too has a name.
  const ElfFile::Variable* named_twin(const Root& root, NameSource& source, const TargetModule& module) const {
    for (const Root& other : scan_.graph.roots()[static_cast<std::size_t>(RootRank::global)]) {
      if (other.object != root.object || other.source != root.source) continue;
      if (const ElfFile::Variable* const variable = source.variable_at(other.place - module.bias)) return variable;
    }
    return nullptr;
  }

  std::uint32_t part_in_thread(const RootSource& source, const Root& root) {
    const HeapScan::Thread& thread = scan_.threads[source.thread];
    const bool is_large = deserves_detail(ownership_.bytes_through(root.object) * scan_.threads.size());
    // What was taken for thread-local storage may reach into the stack, if some library keeps its own elsewhere.
    if (source.kind == RootSource::Kind::thread_local_storage &&
        !(is_large && frames_.is_in_frames(source.thread, root.place)))
      return part(HolderKind::thread_local_storage, thread_local_name(thread.state, root.place));
    std::string function;
    if (is_large) {
      const bool in_register = source.kind == RootSource::Kind::registers;
      function = own_function_among(frames_.functions_with(source.thread, in_register ? 0 : root.place,
                                                           scan_.graph.objects.range_of(root.object)));
    }
    return part(HolderKind::stack, function.empty() ? "unknown functions" : function);
  }

  // Only the program's own variables are at a place that is known without asking the loader.
  std::string thread_local_name(const TargetThread& thread, std::uint64_t place) {
    const auto program = std::ranges::find_if(process_.modules, &TargetModule::is_program);
    NameSource* const source = program != process_.modules.end() ? source_of(*program) : nullptr;
    const ElfFile::Variable* const variable =
        source != nullptr ? source->variable_at(place - program_storage_of(thread, *program), true) : nullptr;
    return variable != nullptr ? demangle(variable->symbol) : "unknown variables";
  }

  // The first that is not the standard library's. A frame with no name ends the search, as it may be the one.
  std::string own_function_among(const std::vector<std::uint64_t>& addresses) {
    for (const std::uint64_t address : addresses) {
      const TargetModule* const module = module_at(process_.modules, address);
      if (module == nullptr) return {};
      Module described;
      described.path = module->path;
      if (is_standard_module(described)) continue;
      NameSource* const source = source_of(*module);
      if (source == nullptr) return {};
      source->resolve({address - module->bias});
      const Answers& answers = source->answers();
      const auto frames = answers[address - module->bias];
      if (frames.empty()) return {};
      for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
        const std::string name = short_name(
            demangle(answers.text(frame->fuller_symbol != StringId{} ? frame->fuller_symbol : frame->symbol)));
        if (!name.starts_with("std::") && !answers.text(frame->scope).starts_with("std")) return name;
      }
    }
    return {};
  }

  const OpenedProcess& process_;
  const HeapScan& scan_;
  const Ownership& ownership_;
  Namer& namer_;
  HolderNames& names_;
  StackFrames frames_;
  std::uint64_t total_ = 0;
  std::map<const TargetModule*, NameSource*> sources_;
  std::map<std::pair<HolderKind, std::string>, std::uint32_t> holders_;
  std::map<std::pair<std::uint32_t, std::string>, std::uint32_t> parts_;
};

}  // namespace

HolderNames::HolderNames(const OpenedProcess& process, const HeapScan& scan, const Ownership& ownership, Namer& namer,
                         Warnings& warnings)
    : holders{{std::string(lost_name)}},
      parts{{lost, "direct"}, {lost, "indirect"}, {lost, "cycles"}},
      part_of_owner{Ownership::direct, Ownership::indirect, Ownership::in_cycles} {
  HolderSorter sorter(process, scan, ownership, namer, *this);
  sorter.sort_roots(warnings);
  sorter.name_types();
}

}  // namespace jeheap::detail
