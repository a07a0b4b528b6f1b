#include <algorithm>
#include <jeheap/symbolize.hpp>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "base/fail.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "model/frames/known_names.hpp"
#include "symbolize/demangle.hpp"
#include "symbolize/match/call_check.hpp"
#include "symbolize/match/return_addresses.hpp"
#include "symbolize/naming.hpp"
#include "symbolize/perf_map.hpp"

namespace jeheap::inline v1 {

using namespace detail;
namespace fs = std::filesystem;

namespace {

void require_exists(const fs::path& path, std::string_view what) {
  std::error_code error;
  if (!fs::exists(path, error)) fail(ErrorCode::io, "{}: there is no such {}. Check the path.", path.string(), what);
}

std::vector<std::uint64_t> wanted_addresses(const BuildCheck& check) {
  std::vector<std::uint64_t> addresses = check.addresses;
  std::erase(addresses, 0);
  return addresses;
}

}  // namespace

struct Symbolizer::State {
  SymbolizerOptions options;
  std::mutex mutex;
  OpenFiles open_files;
  std::vector<ElfPtr> given;  // for the call under way
  std::set<ElfPtr> used;      // the given files that have served in any call
  DebugFiles debug_files{options, given};
  AnswerCache cache{options.cache_dir, options.cache_bytes};
  std::map<ElfPtr, NameSource> sources;

  explicit State(SymbolizerOptions chosen) : options(std::move(chosen)) {}

  void open_given(const std::vector<fs::path>& extra, Warnings& warnings) {
    given.clear();
    for (const auto* paths : {&extra, &std::as_const(options.binaries)}) {
      for (const fs::path& path : *paths) {
        require_exists(path, "file");
        const ElfFile::Opened opened = open_files.open(path);
        if (opened.file)
          given.push_back(opened.file);
        else
          warnings.add("binary_unreadable", {{"file", path.native()}, {"cause", opened.problem}});
      }
    }
    // A source that went without debug information may find some among this call's files.
    if (!extra.empty()) std::erase_if(sources, [](const auto& one) { return !one.second.debug_file(); });
    std::erase_if(sources,
                  [](const auto& one) { return one.second.debug_file() && !one.second.debug_file()->is_intact(); });
  }

  NameSource& source_for(const ElfPtr& file, const fs::path& home) {
    return sources.try_emplace(file, file, home, debug_files, cache, options.symbols_only).first->second;
  }

  // A debug file has no code, but optimised functions list their calls, and every address must be in some function.
  void examine(const Module& module, BuildCheck& check) {
    if (check.file->has_code) return;
    NameSource& source = source_for(check.file, module.path);
    const std::vector<std::uint64_t> addresses = wanted_addresses(check);
    const auto [checked, matched, exhaustive] = source.count_calls(addresses);
    source.resolve(addresses);
    const auto strays = static_cast<std::size_t>(
        std::ranges::count_if(addresses, [&](std::uint64_t at) { return source.answers()[at].empty(); }));
    const bool too_few = exhaustive ? 10 * (checked - matched) > checked : checked >= 4 && 8 * matched < checked;
    if (too_few || 10 * strays > addresses.size()) {
      check.grade = BuildCheck::Grade::wrong;
      check.evidence = fmt::format("{} of the dump's {} return addresses in it follow no call",
                                   checked - matched + strays, addresses.size());
    } else if (matched >= 2 && matched == checked) {
      check.grade = BuildCheck::Grade::verified;
    }
  }

  std::vector<ModuleJob> plan(const ProfileData& data, Table<ModuleId, std::vector<ReturnAddress>>& returns) {
    const FileFinder finder{options,    data,
                            given,      debug_files,
                            open_files, [this](const Module& module, BuildCheck& check) { examine(module, check); }};
    std::vector<ModuleJob> jobs;
    const auto add_jobs = [&](bool standard) {
      for (const ModuleId id : data.modules.ids()) {
        const Module& module = data.modules[id];
        if (returns[id].empty() || is_standard_module(module) != standard) continue;
        ModuleJob& job = jobs.emplace_back(ModuleJob{id, finder.choose(module, returns[id])});
        const BuildCheck& check = job.choice.check;
        if (check.file && (check.grade != BuildCheck::Grade::wrong || options.ignore_mismatch))
          job.source = &source_for(check.file, module.path);
      }
    };
    // The C library goes first: it holds the code that signal handlers return to, which excuses the frame beyond.
    add_jobs(true);
    Table<LocationId, bool> signal_returns(data.locations.size());
    bool any = false;
    const bool arm =
        std::ranges::any_of(data.modules, [](const Module& module) { return contains(module.path, "aarch64"); });
    for (const ReturnAddress& returned_to : returns[ModuleId{}])
      any = signal_returns[returned_to.location] = arm;  // on Arm it is in the vDSO
    for (const ModuleJob& job : jobs) {
      for (std::size_t i = 0; job.choice.check.file && i < returns[job.module].size(); ++i) {
        if (is_signal_return(*job.choice.check.file, job.choice.check.addresses[i]))
          any = signal_returns[returns[job.module][i].location] = true;
      }
    }
    if (any && data.modules.size() > 1) {
      mark_interrupted(data, signal_returns, returns);
      jobs.clear();
      add_jobs(true);
    }
    add_jobs(false);
    return jobs;
  }

  void resolve(const std::vector<ModuleJob>& jobs, const ProfileData& data) const {
    struct Task {
      NameSource* source;
      std::string_view module;
      std::vector<std::uint64_t> addresses;
    };
    std::vector<Task> tasks;
    for (const ModuleJob& job : jobs) {
      if (job.source == nullptr) continue;
      auto task = std::ranges::find(tasks, job.source, &Task::source);
      if (task == tasks.end()) task = tasks.insert(task, {job.source, data.modules[job.module].path, {}});
      for (const std::uint64_t address : wanted_addresses(job.choice.check)) task->addresses.push_back(address);
    }
    std::ranges::sort(tasks, std::greater(), [](const Task& task) { return task.addresses.size(); });
    std::mutex progress;
    std::atomic<std::size_t> done = 0;
    in_parallel(tasks.size(), options.threads, [&](std::size_t i) {
      if (const std::lock_guard lock(progress); options.on_progress)
        options.on_progress(tasks[i].module, done, tasks.size());
      tasks[i].source->resolve(std::move(tasks[i].addresses));
      ++done;
    });
  }

  void warn_of_unused(const std::vector<ModuleJob>& jobs, ProfileData& data) {
    for (const ModuleJob& job : jobs) {
      used.insert(job.choice.check.file);
      if (job.source != nullptr) used.insert(job.source->debug_file());
    }
    for (const ElfPtr& file : given) {
      const auto is_twin = [&](const ElfPtr& other) {
        return other && (other == file || is_same_build(*file, *other));
      };
      // A file with no segments is a package of split units or dwz's shared part, and is no module.
      if (jobs.empty() || file->code_segments.empty() || std::ranges::any_of(used, is_twin)) continue;
      data.warnings.add("binary_unused", {{"file", file->path.native()}});
    }
  }
};

Symbolizer::Symbolizer() : Symbolizer(SymbolizerOptions{}) {}

Symbolizer::Symbolizer(SymbolizerOptions options) {
  const Unprofiled unprofiled;
  for (const fs::path& path : options.binaries) require_exists(path, "file");
  for (const fs::path& path : options.perf_maps) require_exists(path, "file");
  for (const fs::path& path : options.debug_dirs) require_exists(path, "directory");
  if (!options.sysroot.empty()) require_exists(options.sysroot, "directory");
  state_ = std::make_unique<State>(std::move(options));
}

Symbolizer::Symbolizer(Symbolizer&&) noexcept = default;
Symbolizer& Symbolizer::operator=(Symbolizer&&) noexcept = default;
Symbolizer::~Symbolizer() = default;

Profile Symbolizer::symbolize(const Profile& profile, const std::vector<fs::path>& binaries) {
  const Unprofiled unprofiled;
  const std::lock_guard lock(state_->mutex);
  ProfileBuilder builder;
  ProfileData& data = builder.data = data_of(profile);
  state_->open_given(binaries, data.warnings);
  if (data.metadata.pid == getpid()) {
    // A library that is open stays usable after a deployment has replaced it on disk.
    for (const Module& module : data.modules) state_->open_files.open(module.path);
  }
  name_generated_code(state_->options.perf_maps, builder);
  auto returns = collect_return_addresses(data);
  const std::vector<ModuleJob> jobs = state_->plan(data, returns);
  state_->resolve(jobs, data);
  for (const ModuleJob& job : jobs) apply_job(job, returns[job.module], builder);
  state_->warn_of_unused(jobs, data);
  return to_profile(std::move(data));
}

std::vector<std::vector<SourceFrame>> Symbolizer::lookup(const fs::path& file,
                                                         std::span<const std::uint64_t> addresses) {
  const Unprofiled unprofiled;
  const std::lock_guard lock(state_->mutex);
  require_exists(file, "file");
  const ElfFile::Opened opened = state_->open_files.open(file);
  if (!opened.file)
    fail(ErrorCode::malformed, "{} {}. Name a program, a library or a debug file.", file.string(), opened.problem);
  Warnings ignored;
  state_->open_given({}, ignored);
  std::error_code unresolved;
  NameSource& source = state_->source_for(opened.file, fs::canonical(file, unresolved));
  source.resolve({addresses.begin(), addresses.end()});

  const Answers& answers = source.answers();
  NumberMap<std::string> demangled;
  std::vector<std::vector<SourceFrame>> result;
  for (const std::uint64_t address : addresses) {
    std::vector<SourceFrame>& frames = result.emplace_back();
    for (const RawFrame& raw : answers[address]) {
      const auto [name, added] = demangled.try_emplace(index_of(raw.symbol));
      if (added) name.value() = demangle(answers.text(raw.symbol));
      frames.push_back(
          {std::string(answers.text(raw.symbol)), name->second, std::string(answers.text(raw.file)), raw.line});
    }
  }
  return result;
}

}  // namespace jeheap::inline v1
