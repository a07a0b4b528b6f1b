#include "symbolize/namer.hpp"

#include <algorithm>

#include <utility>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/parallel.hpp"
#include "model/frames/known_names.hpp"
#include "symbolize/demangle.hpp"
#include "symbolize/match/call_check.hpp"
#include "symbolize/match/return_addresses.hpp"
#include "symbolize/perf_map.hpp"

namespace jeheap::detail {

namespace fs = std::filesystem;

namespace {

void require_exists(const fs::path& path, std::string_view what) {
  if (!fs::exists(path, no_throw()))
    fail(ErrorCode::io, "{}: there is no such {}. Check the path.", path.string(), what);
}

}  // namespace

Namer::Namer(SymbolizerOptions options) : options_(std::move(options)) {
  for (const fs::path& path : options_.binaries) require_exists(path, "file");
  for (const fs::path& path : options_.perf_maps) require_exists(path, "file");
  for (const fs::path& path : options_.debug_dirs) require_exists(path, "directory");
  if (!options_.sysroot.empty()) require_exists(options_.sysroot, "directory");
}

void Namer::open_given(const std::vector<fs::path>& extra, Warnings& warnings) {
  given_.clear();
  for (const auto* paths : {&extra, &std::as_const(options_.binaries)}) {
    for (const fs::path& path : *paths) {
      require_exists(path, "file");
      const ElfFile::Opened opened = open_files_.open(path);
      if (opened.file)
        given_.push_back(opened.file);
      else
        warnings.add("binary_unreadable", {{"file", path.native()}, {"cause", opened.problem}});
    }
  }
  // A source that went without debug information may find some among this call's files.
  if (!extra.empty()) std::erase_if(sources_, [](const auto& one) { return !one.second.debug_file(); });
  std::erase_if(sources_,
                [](const auto& one) { return one.second.debug_file() && !one.second.debug_file()->is_intact(); });
}

NameSource& Namer::source_for(const ElfPtr& file, const fs::path& home) {
  return sources_.try_emplace(file, file, home, debug_files_, cache_, options_).first->second;
}

NameSource* Namer::source_of(const fs::path& file, const fs::path& home, const std::string& build_id) {
  Warnings ignored;
  if (given_.empty()) open_given({}, ignored);
  ElfPtr opened = file.empty() ? nullptr : open_files_.open(file).file;
  if (!opened && !build_id.empty()) opened = open_files_.with_build_id(build_id);
  if (!opened && !build_id.empty()) opened = debug_files_.by_build_id(build_id);
  return opened ? &source_for(opened, home) : nullptr;
}

std::vector<ModuleJob> Namer::plan(const ProfileData& data, Table<ModuleId, std::vector<ReturnAddress>>& returns) {
  const auto examine = [this](const Module& module, BuildCheck& check) {
    if (!check.file->has_code) check_debug_file(source_for(check.file, module.path), check);
  };
  const FileFinder finder{options_, data, given_, debug_files_, open_files_, examine};
  std::vector<ModuleJob> jobs;
  const auto add_jobs = [&](bool standard) {
    for (const ModuleId id : data.modules.ids()) {
      const Module& module = data.modules[id];
      if (returns[id].empty() || is_standard_module(module) != standard) continue;
      ModuleJob& job = jobs.emplace_back(ModuleJob{id, finder.choose(module, returns[id])});
      const BuildCheck& check = job.choice.check;
      if (check.file && (check.grade != BuildCheck::Grade::wrong || options_.ignore_mismatch))
        job.source = &source_for(check.file, module.path);
    }
  };
  // The C library goes first: it holds the code that signal handlers return to, which excuses the frame beyond.
  add_jobs(true);
  Table<LocationId, bool> signal_returns(data.locations.size());
  bool any = false;
  for (const ModuleJob& job : jobs) {
    for (std::size_t i = 0; job.choice.check.file && i < returns[job.module].size(); ++i) {
      if (is_signal_return(*job.choice.check.file, job.choice.check.addresses[i]))
        any = signal_returns[returns[job.module][i].location] = true;
    }
  }
  if (any) {
    mark_interrupted(data, signal_returns, returns);
    jobs.clear();
    add_jobs(true);
  }
  add_jobs(false);
  return jobs;
}

void Namer::resolve(const std::vector<ModuleJob>& jobs, const ProfileData& data) const {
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
    for (const std::uint64_t address : job.choice.check.addresses_to_name()) task->addresses.push_back(address);
  }
  std::ranges::sort(tasks, std::greater(), [](const Task& task) { return task.addresses.size(); });
  std::mutex progress;
  std::atomic<std::size_t> done = 0;
  in_parallel(tasks.size(), options_.threads, [&](std::size_t i) {
    if (const std::lock_guard lock(progress); options_.on_progress)
      options_.on_progress(tasks[i].module, done, tasks.size());
    tasks[i].source->resolve(std::move(tasks[i].addresses));
    ++done;
  });
}

void Namer::warn_of_unused(const std::vector<ModuleJob>& jobs, ProfileData& data) {
  for (const ModuleJob& job : jobs) {
    used_.insert(job.choice.check.file);
    if (job.source != nullptr) used_.insert(job.source->debug_file());
  }
  for (const ElfPtr& file : given_) {
    const auto is_twin = [&](const ElfPtr& other) { return other && (other == file || is_same_build(*file, *other)); };
    // A file with no segments is a package of split units or dwz's shared part, and is no module.
    if (jobs.empty() || file->code_segments.empty() || std::ranges::any_of(used_, is_twin)) continue;
    data.warnings.add("binary_unused", {{"file", file->path.native()}});
  }
}

Profile Namer::symbolize(const Profile& profile, const std::vector<fs::path>& binaries) {
  const std::lock_guard lock(mutex_);
  ProfileBuilder builder;
  ProfileData& data = builder.data = data_of(profile);
  open_given(binaries, data.warnings);
  if (data.view && !data.view->root.empty()) debug_files_.add_system(data.view->root);
  if (data.metadata.pid == getpid()) {
    // A library that is open stays usable after a deployment has replaced it on disk.
    for (const Module& module : data.modules) open_files_.open(module.path);
  }
  name_generated_code(options_.perf_maps, builder);
  auto returns = collect_return_addresses(data);
  const std::vector<ModuleJob> jobs = plan(data, returns);
  resolve(jobs, data);
  for (const ModuleJob& job : jobs) apply_job(job, returns[job.module], builder);
  warn_of_unused(jobs, data);
  if (debug_files_.lacks_client()) data.warnings.add("debuginfod_missing");
  return to_profile(std::move(data));
}

NameSource& Namer::source_named(const fs::path& file) {
  require_exists(file, "file");
  const ElfFile::Opened opened = open_files_.open(file);
  if (!opened.file)
    fail(ErrorCode::malformed, "{} {}. Name a program, a library or a debug file.", file.string(), opened.problem);
  Warnings ignored;
  open_given({}, ignored);
  return source_for(opened.file, fs::canonical(file, no_throw()));
}

std::string Namer::variable_at(const fs::path& file, std::uint64_t address, bool is_thread_local) {
  const std::lock_guard lock(mutex_);
  const ElfFile::Variable* const variable = source_named(file).variable_at(address, is_thread_local);
  return variable != nullptr ? demangle(variable->symbol) : std::string();
}

std::vector<std::vector<SourceFrame>> Namer::lookup(const fs::path& file, std::span<const std::uint64_t> addresses) {
  const std::lock_guard lock(mutex_);
  NameSource& source = source_named(file);
  source.resolve({addresses.begin(), addresses.end()});

  const Answers& answers = source.answers();
  NumberMap<std::string> demangled;
  std::vector<std::vector<SourceFrame>> result;
  for (const std::uint64_t address : addresses) {
    std::vector<SourceFrame>& frames = result.emplace_back();
    for (const RawFrame& raw : answers[address]) {
      const std::string_view symbol = answers.text(raw.symbol);
      const std::string& name = demangled.find_or_make(index_of(raw.symbol), [&] { return demangle(symbol); });
      frames.push_back({std::string(symbol), name, std::string(answers.text(raw.file)), raw.line});
    }
  }
  return result;
}

}  // namespace jeheap::detail
