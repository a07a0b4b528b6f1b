#include "inputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/perf_map_files.hpp"
#include "base/text.hpp"
#include "fetch.hpp"

namespace jeheap::tool {
namespace {

namespace fs = std::filesystem;

SymbolizerOptions with_progress(SymbolizerOptions options, Progress& progress) {
  options.on_progress = [&progress](std::string_view /*module*/, std::size_t done, std::size_t total) {
    progress.set(fmt::format("naming frames, {} of {} modules done", done, total));
  };
  return options;
}

// Counts what is left out, and keeps the first few to show.
class Omissions {
 public:
  void add(std::string description) {
    if (++count_ <= 5) examples_.push_back(std::move(description));
  }
  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] std::string examples(std::string_view separator) const {
    return fmt::format("{}{}", fmt::join(examples_, separator), count_ > examples_.size() ? " …" : "");
  }

 private:
  std::size_t count_ = 0;
  std::vector<std::string> examples_;
};

bool is_directory(const std::string& input) {
  std::error_code unknown;
  return fs::is_directory(input, unknown);
}

double size_of(const Profile& profile) { return profile.has(Metric::inuse_space) ? profile.total().value : 0; }

}  // namespace

void refuse_to_overwrite(const fs::path& input, const std::string& output) {
  std::error_code absent;
  const bool piped = input == "-" || input == "standard input";
  if (!fs::is_regular_file(output, absent) || !fs::equivalent(piped ? "/dev/stdin" : input, output, absent)) return;
  detail::fail(ErrorCode::invalid_argument,
               "{}: the output would overwrite an input. Choose another name or directory.", output);
}

void refuse_to_replace_evidence(const std::string& output, bool dumps_too) {
  std::error_code absent;
  if (!fs::is_regular_file(output, absent)) return;
  const fs::path target = fs::canonical(output, absent);
  const char* const kind = detail::is_elf_file(target)                  ? "a program or a library"
                           : detail::is_named_like_perf_map(target)     ? "a perf map"
                           : dumps_too && target.extension() == ".heap" ? "a dump"
                                                                        : nullptr;
  if (kind != nullptr)
    detail::fail(ErrorCode::invalid_argument, "{}: the output would overwrite {}. Choose another name.", output, kind);
}

std::string program_name(const Profile& profile) {
  return profile.program().empty() ? "(unknown program)" : std::string(detail::file_name(profile.program()));
}

Inputs::Inputs(const Arguments& arguments)
    : arguments_(arguments), symbolizer_(with_progress(arguments.symbols, progress_)) {
  // Before anything is read, so that it holds for a file that is then skipped as unreadable.
  for (const std::string& input : arguments.inputs) {
    refuse_to_overwrite(input, arguments.output);
    if (arguments.output.ends_with(".heap"))
      refuse_to_overwrite(input / fs::path(arguments.output).filename(), arguments.output);
  }
  for (const auto& files : {arguments.symbols.binaries,
                            arguments.symbols.perf_maps,
                            arguments.base_binaries,
                            {arguments.base, arguments.maps_from}}) {
    for (const fs::path& file : files) refuse_to_overwrite(file, arguments.output);
  }
  refuse_to_replace_evidence(arguments.output, false);
}

std::vector<std::string> Inputs::for_each(const std::vector<std::string>& inputs,
                                          const std::function<void(const Profile&)>& use) {
  std::size_t used = 0;
  std::set<std::string> other_programs;
  const auto checked_use = [&](const Profile& profile) {
    refuse_to_overwrite(profile.metadata().source, arguments_.output);
    if (!arguments_.program.empty() && program_name(profile) != arguments_.program &&
        profile.program() != arguments_.program)
      return void(other_programs.insert(program_name(profile)));
    ++used;
    use(profile);
  };
  Omissions unreadable;
  Omissions others;
  BatchOptions options{.load = arguments_.load, .threads = arguments_.jobs};
  if (arguments_.skip_unreadable) options.on_unreadable = [&](const Error& error) { unreadable.add(error.what()); };
  options.on_other_file = [&](const fs::path& path) { others.add(path.string()); };
  options.on_progress = [&](std::size_t done, std::size_t total) {
    progress_.set(fmt::format("read {} of {} files", done, total));
  };

  std::vector<fs::path> paths;
  for (const std::string& input : inputs) {
    if (!is_url(input)) {
      paths.emplace_back(input);
      continue;
    }
    progress_.set("fetching " + public_url(input));
    try {
      checked_use(parse(fetch(input, arguments_.load.max_bytes), public_url(input), arguments_.load));
    } catch (const Error& error) {
      if (!options.on_unreadable) throw;
      options.on_unreadable(error);
    }
  }
  load_each(paths, checked_use, options);

  if (used == 0 && !other_programs.empty()) {
    detail::fail(ErrorCode::invalid_argument, "no input is of the program {}. Choose from: {}.", arguments_.program,
                 fmt::join(other_programs, ", "));
  }
  if (used == 0) detail::fail(ErrorCode::io, "no input could be read. {}", unreadable.examples(" "));
  std::vector<std::string> warnings;
  if (unreadable.count() > 0) {
    warnings.push_back(fmt::format("skipped {}, so the figures are for the other {}. {}",
                                   detail::plural(unreadable.count(), "unreadable input"), used,
                                   unreadable.examples(" ")));
  }
  if (others.count() > 0) {
    warnings.push_back(fmt::format("left out {} with no profile inside: {}", detail::plural(others.count(), "file"),
                                   others.examples(", ")));
  }
  return warnings;
}

// Generated code's addresses mean nothing outside their process.
Profile Inputs::ready_to_merge(const Profile& profile) {
  const Metadata& dump = profile.metadata();
  std::error_code absent;
  const bool has_map =
      dump.pid && (fs::exists(detail::perf_map_path(*dump.pid), absent) ||
                   fs::exists(detail::perf_map_path(*dump.pid, fs::path(dump.source).parent_path()), absent));
  return has_map ? named(profile) : profile;
}

Merger Inputs::merged(const std::vector<std::string>& inputs) {
  Merger merger;
  for (const std::string& warning :
       for_each(inputs, [&](const Profile& profile) { merger.add(ready_to_merge(profile)); }))
    merger.warn(warning);
  return merger;
}

AllocationLog Inputs::log(bool keep_objects) {
  refuse_to_replace_evidence(arguments_.output, true);
  return load_log(arguments_.inputs[0], {.load = arguments_.load,
                                         .maps_from = arguments_.maps_from,
                                         .symbolize = [this](const Profile& stacks) { return named(stacks); },
                                         .keep_objects = keep_objects});
}

Profile Inputs::named(const Profile& profile, const std::vector<fs::path>& binaries) {
  return arguments_.no_symbolize ? profile : symbolizer_.symbolize(profile, binaries);
}

Profile Inputs::subject(Series* series) {
  // Both are read before either is named, and in order, since a URL gives the heap as it is at that moment.
  const std::vector<Profile> earlier = arguments_.base.empty() ? std::vector<Profile>() : means({arguments_.base});
  const std::vector<Profile> later = means(arguments_.inputs, series);
  Profile after = named(one_of(later, earlier.size() == 1 ? program_name(earlier[0]) : ""));
  if (earlier.empty()) return after;
  return diff(named(one_of(earlier, program_name(after)), arguments_.base_binaries), after,
              {.normalize = arguments_.normalize});
}

std::vector<Profile> Inputs::each_program() {
  std::vector<Profile> programs = means(arguments_.inputs);
  for (Profile& program : programs) program = named(program);
  return programs;
}

Profile Inputs::one_of(const std::vector<Profile>& programs, const std::string& preferred) {
  auto chosen = std::ranges::find(programs, preferred, program_name);
  if (chosen == programs.end()) chosen = programs.begin();
  if (programs.size() == 1) return *chosen;
  std::vector<std::string> names;
  std::ranges::transform(programs, std::back_inserter(names), program_name);
  Merger with_warning;
  with_warning.add(*chosen);
  with_warning.warn(fmt::format("the dumps come from {} programs ({}), and this is {} alone. Choose with --program.",
                                programs.size(), fmt::join(names, ", "), program_name(*chosen)));
  return with_warning.mean();
}

std::vector<Profile> Inputs::means(const std::vector<std::string>& inputs, Series* series) {
  std::vector<Profile> result;
  const bool by_program = std::ranges::any_of(inputs, is_directory);
  if (inputs.size() == 1 && !by_program) {  // a lone input is shown as it is, even if it is a saved sum
    for_each(inputs, [&](const Profile& profile) { result.push_back(profile); });
    return result;
  }
  std::map<std::string, Merger> programs;
  std::map<std::string, std::set<std::string>> triggers;
  const std::vector<std::string> warnings = for_each(inputs, [&](const Profile& profile) {
    const std::string name(by_program ? detail::file_name(profile.program()) : "");
    programs[name].add(ready_to_merge(profile));
    if (const auto& labels = profile.metadata().labels; labels.contains("trigger"))
      triggers[name].insert(labels.at("trigger"));
    if (series != nullptr) series->add(named(profile));
  });
  // Beside one program's, a dump with no memory map is presumably that program's too.
  if (programs.size() == 2 && programs.contains("")) {
    programs.rbegin()->second.add(programs[""].sum());
    programs.erase("");
  }
  for (auto& [name, merger] : programs) {
    for (const std::string& warning : warnings) merger.warn(warning);
    if (triggers[name].contains("exit") && triggers[name].size() > 1) {
      merger.warn(
          "the mean takes in dumps at exit, and so is of no one moment. A process's peak is in its *.u*.heap, and its "
          "exit in *.f.heap.");
    }
    result.push_back(merger.mean());
  }
  std::ranges::stable_sort(result, std::greater(), size_of);
  return result;
}

}  // namespace jeheap::tool
