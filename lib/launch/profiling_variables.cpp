#include "launch/profiling_variables.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "runtime/setup_problems.hpp"

namespace jeheap::detail {
namespace {

/// Of two options the later wins. So the user's own override our defaults, and a flag overrides them.
struct JemallocOptions {
  JemallocOptions(const ProfilingVariables& run, const JemallocBuild& build) {
    // With its weights, jemalloc 5.3.1 counts large objects as up to a quarter larger than they are.
    if (build.has_fine_sizes) defaults += ",prof_unbias:false";
    if (run.settings.log != 0 && build.has_fine_clock) forced += ",prof_time_resolution:high";
    if (run.count_freed) forced += ",prof_accum:true";
    if (run.sample_bits) forced += fmt::format(",lg_prof_sample:{}", *run.sample_bits);
  }

  void add_to(std::string& text) const {
    if (!text.starts_with(defaults)) text = defaults + (text.empty() ? "" : ',' + text);
    if (!text.ends_with(forced)) text += forced;
  }

  [[nodiscard]] std::string_view taken_from(std::string_view text) const {
    if (text.ends_with(forced)) text.remove_suffix(forced.size());
    if (consume(text, defaults)) consume(text, ",");
    return text;
  }

  std::string defaults = "prof:true";
  std::string forced;
};

// A program's own jemalloc often has built-in options that leave sampling for the program to start.
constexpr std::string_view start_of_prefixed = "prof:true,prof_active:true,prof_thread_active_init:true";

void set_or_remove(Environment& environment, const std::string& name, std::string value) {
  if (value.empty())
    environment.erase(name);
  else
    environment[name] = std::move(value);
}

std::vector<std::string> entries_but(std::string list, const std::vector<std::string>& unwanted) {
  std::ranges::replace(list, ':', ' ');
  std::vector<std::string> entries;
  for (std::string_view rest = list, entry = take_word(rest); !entry.empty(); entry = take_word(rest)) {
    if (std::ranges::count(unwanted, entry) == 0) entries.emplace_back(entry);
  }
  return entries;
}

std::string cause_in_own_jemalloc(const JemallocBuild& own) {
  if (!own.has_profiler) {
    return fmt::format(
        "its own jemalloc was built without profiling, so only what its libraries get from malloc is seen. {}",
        own.prefix == "_rjem_" ? "Give tikv-jemallocator the feature \"profiling\"."
                               : "Build that with --enable-prof.");
  }
  return own.is_in_program && own.control == 0
             ? "it has its own jemalloc, whose mallctl cannot be found. Run a copy that is not stripped."
             : "";
}

}  // namespace

void ProfilingVariables::withdraw(Environment& environment) const {
  set_or_remove(environment, "LD_PRELOAD",
                fmt::format("{}", fmt::join(entries_but(environment["LD_PRELOAD"], preloaded), ":")));
  set_or_remove(environment, "MALLOC_CONF",
                std::string(JemallocOptions(*this, jemalloc).taken_from(environment["MALLOC_CONF"])));
  environment.erase(RunSettings::variable);
}

std::string ProfilingVariables::apply(const ProgramTraits& program, Environment& environment) const {
  // What was set for a parent's own jemalloc would make one without a profiler complain.
  environment.erase(RunSettings::control_variable);
  std::erase_if(environment, [](const auto& one) {
    return one.first.ends_with("_MALLOC_CONF") && one.second.starts_with(start_of_prefixed);
  });

  const auto theirs = environment.find("LD_PRELOAD");
  const bool preloads_sanitizer =
      theirs != environment.end() && (contains(theirs->second, "san.so") || contains(theirs->second, "libclang_rt."));
  if (preloads_sanitizer || (program.obstacle && program.obstacle->must_start_alone)) {
    withdraw(environment);
    return program.obstacle ? program.obstacle->cause
                            : "it is given a sanitizer, which has its own allocator. Take that out of LD_PRELOAD.";
  }
  std::vector<std::string> libraries = preloaded;
  if (program.has_namesake) libraries.pop_back();
  std::ranges::move(entries_but(environment["LD_PRELOAD"], preloaded), std::back_inserter(libraries));
  environment["LD_PRELOAD"] = fmt::format("{}", fmt::join(libraries, ":"));
  for (const std::string& folder : library_folders) {
    if (!contains(':' + environment["LD_LIBRARY_PATH"] + ':', ':' + folder + ':'))
      prepend(environment, "LD_LIBRARY_PATH", folder, ':');
  }
  // A `run` inside this one has its own.
  environment.emplace(RunSettings::variable, settings.encoded());
  std::string& configuration = environment["MALLOC_CONF"];
  JemallocOptions(*this, jemalloc).add_to(configuration);
  if (program.obstacle) return program.obstacle->cause;
  if (jemalloc_option(configuration, "prof") != "true") return "its MALLOC_CONF has prof:false. Take that out.";

  const std::optional<JemallocBuild>& own = program.own_jemalloc;
  if (!own) return {};
  if (std::string cause = cause_in_own_jemalloc(*own); !cause.empty()) return cause;
  if (own->is_in_program)
    environment[RunSettings::control_variable] = fmt::format("{},{},{}", program.inode, own->control, own->prefix);
  if (own->prefix.empty()) return {};
  JemallocOptions options(*this, *own);
  options.defaults.replace(0, std::string_view("prof:true").size(), start_of_prefixed);
  // The two heaps go in one dump, which has one rate.
  options.forced += ",lg_prof_sample:" + jemalloc_option(configuration, "lg_prof_sample", "19");
  options.add_to(environment[configuration_variable(own->prefix)]);
  return {};
}

}  // namespace jeheap::detail
