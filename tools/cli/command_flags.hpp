#pragma once

#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <functional>
#include <ranges>

#include "arguments.hpp"
#include "base/text.hpp"
#include "pattern.hpp"
#include "units.hpp"

namespace jeheap::tool {

/// Declares the flags of one command, in the groups that commands share.
class CommandFlags {
 public:
  CommandFlags(CLI::App& app, Arguments& arguments, const char* name, const char* summary, int (*run)(const Arguments&))
      : command_(*app.add_subcommand(name, summary)), arguments_(arguments) {
    command_.parse_complete_callback([&arguments, run] { arguments.command = run; });
  }

  /// A flag with one value. If it is repeated, `use` gets each.
  CLI::Option* value(const std::string& names, const char* kind, const char* help,
                     const std::function<void(const std::string&)>& use) {
    const auto each = [use, names](const std::vector<std::string>& values) {
      try {
        for (const std::string& one : values) use(one);
      } catch (const Error& error) {
        throw CLI::ValidationError(names, error.what());
      }
    };
    return command_.add_option_function<std::vector<std::string>>(names, each, help)
        ->allow_extra_args(false)
        ->type_name(kind)
        ->expected(1)
        ->take_all()
        ->group(heading_);
  }

  /// A flag whose value goes to `target`, by way of `parse`. If it is repeated, the last counts.
  template <typename Target, typename Parse = std::identity>
  CLI::Option* store(const std::string& names, const char* kind, const char* help, Target& target, Parse parse = {}) {
    return value(names, kind, help, [&target, parse](const std::string& text) { target = parse(text); });
  }

  template <typename Value>
  CLI::Option* choice(const std::string& name, const char* help, Value& target,
                      const std::vector<std::pair<std::string, Value>>& choices) {
    return value(name, list_of(choices).c_str(), help,
                 [&target, choices](const std::string& given) { target = choose(choices, given); });
  }

  CLI::Option* toggle(const std::string& names, const char* help, bool& target) {
    return command_.add_flag(names, target, help)->group(heading_);
  }

  void action(const std::string& name, const char* help, const std::function<void()>& act) {
    command_.add_flag_callback(name, act, help)->group(heading_);
  }

  CLI::Option* paths(const std::string& name, const char* kind, const char* help,
                     std::vector<std::filesystem::path>& target) {
    return value(name, kind, help, [&target](const std::string& path) { target.emplace_back(path); });
  }

  CLI::Option* output(const char* help) { return store("-o,--output", "FILE", help, arguments_.output); }

  CommandFlags& inputs() {
    command_.add_option("INPUT", arguments_.inputs, "Dumps, pprof files, directories, archives, URLs, cores or pid:N")
        ->required();
    return reading();
  }

  CommandFlags& one_input(const char* name, const char* help) {
    command_.add_option(name, arguments_.inputs, help)->required()->expected(1)->allow_extra_args(false);
    return *this;
  }

  CommandFlags& log() { return one_input("LOG", "jemalloc's allocation log, as `run --log` records it").reading(); }

  CommandFlags& dump_limits() {
    detail::DumpLimits& limits = arguments_.launch.limits;
    store("--keep-files", "N",
          "Thin the dumps to N, and the peak; by default 100 of a process and 2000 in all, and 0 is all", limits.files,
          parse_count);
    store("--keep-bytes", "SIZE", "The same by size; 2G if neither is given", limits.bytes, parse_bytes);
    return *this;
  }

  CommandFlags& max_pause() {
    under("Input").store("--max-pause", "TIME", "The longest that a process may be stopped; 5s by default",
                         arguments_.process.max_pause,
                         [](std::string_view text) { return std::chrono::milliseconds(parse_milliseconds(text)); });
    return *this;
  }

  CommandFlags& binaries() {
    under("Symbols").paths("--binary", "FILE", "A copy of the program or a library, or its debug file; repeatable",
                           arguments_.symbols.binaries);
    return *this;
  }

  CommandFlags& sysroot() {
    under("Symbols").store("--sysroot", "DIR", "The root of the profiled process's file system",
                           arguments_.symbols.sysroot);
    return *this;
  }

  CommandFlags& two_inputs() {
    command_.add_option("BEFORE", arguments_.reading.base, "The earlier input; a directory stands for its mean")
        ->required();
    return one_input("AFTER", "The later input").reading();
  }

  CommandFlags& base_binaries() {
    under("Symbols").paths("--base-binary", "FILE", "As --binary, for the earlier input only",
                           arguments_.reading.base_binaries);
    return *this;
  }

  CommandFlags& symbol_places() {
    SymbolizerOptions& to = arguments_.symbols;
    under("Symbols").paths("--debug-dir", "DIR", "Also look here for debug files; repeatable", to.debug_dirs);
    under("Symbols").action("--no-cache", "Neither read nor write the symbol cache", [&to] { to.cache_dir.clear(); });
    return sysroot();
  }

  CLI::Option* pattern(const char* name, const char* help, NamePredicate& target) {
    return value(name, "RE", help, [&target, name, &given = arguments_.filter_notes](const std::string& text) {
      target = either(target, compile_pattern(text));
      given.push_back(std::string("filtered by ") + name + ' ' + text);
    });
  }

  CommandFlags& selection() {
    Query& query = arguments_.query;
    std::vector<std::pair<std::string, Metric>> metrics;
    for (const Metric metric :
         {Metric::inuse_space, Metric::inuse_objects, Metric::alloc_space, Metric::alloc_objects}) {
      metrics.emplace_back(to_string(metric), metric);
    }
    CommandFlags flags = under("Selection");
    flags.choice("--metric", "What to count; inuse_space by default", query.metric, metrics)
        ->each([&given = arguments_.metric_given](const std::string&) { given = true; });
    flags.pattern("--focus", "Keep only stacks with a matching function (a Perl pattern)", query.focus);
    flags.pattern("--ignore", "Drop stacks with a matching function", query.ignore);
    flags.store("--thread", "ID|NAME", "Keep one thread", query.thread);
    return frame_choice();
  }

  CommandFlags& frame_choice() {
    Query& query = arguments_.query;
    CommandFlags flags = under("Selection");
    flags.pattern("--hide", "Drop matching frames, and charge their callers", query.hide);
    flags.toggle("--keep-std", "Charge the standard library's and the interpreter's frames, not their callers",
                 query.keep_std);
    flags.action("--hide-wrappers", "Charge the callers of wrappers such as zmalloc; the default in text and the page",
                 [&to = arguments_] { to.hide_wrappers = true; });
    flags.action("--keep-wrappers", "Charge the wrappers themselves, as JSON and exports do",
                 [&to = arguments_] { to.hide_wrappers = false; });
    flags.toggle("--full-names", "Keep template and call arguments in names", query.full_names);
    return *this;
  }

  CommandFlags& grouping() {
    const std::vector<std::pair<std::string, GroupBy>> choices = {
        {"function", GroupBy::function}, {"line", GroupBy::line},      {"address", GroupBy::address},
        {"file", GroupBy::file},         {"module", GroupBy::module},  {"thread", GroupBy::thread},
        {"process", GroupBy::process},   {"label:KEY", GroupBy::label}};
    value("--by", list_of(choices).c_str(), "What a row stands for; function by default",
          [&query = arguments_.query, choices](const std::string& given) {
            std::string_view key = given;
            const bool is_label = detail::consume(key, "label:") && !key.empty();
            query.by = is_label ? GroupBy::label : choose(choices, given);
            query.label_key = is_label ? key : "";
          });
    return *this;
  }

  CommandFlags& limit(std::optional<std::size_t>& target, const char* help) {
    store("--limit", "N", help, target, parse_count);
    return *this;
  }

  CommandFlags& latest() {
    under("Selection")
        .toggle("--latest", "Add up each process's latest dump, instead of taking the mean", arguments_.reading.latest);
    return *this;
  }

  CommandFlags& base() {
    store("--base", "INPUT", "Show the change since this input", arguments_.reading.base);
    return base_binaries();
  }

  CommandFlags& rows(std::optional<std::size_t>& count) {
    grouping().limit(count, "How many rows; 0 is all. By default 20, or all in JSON");
    toggle("--cum", "Sort and judge by cumulative value", arguments_.query.cumulative);
    toggle("--json", "Print JSON", arguments_.json);
    return *this;
  }

  CommandFlags& gate(const char* help) {
    store("--fail-above", "SIZE", help, arguments_.fail_above, parse_size);
    return *this;
  }

  CommandFlags& reading() {
    Arguments& to = arguments_;
    LoadOptions& load = to.reading.load;
    CommandFlags input = under("Input");
    input.toggle("--allow-truncated", "Read what there is of a cut file", load.allow_truncated);
    input.toggle("--skip-unreadable", "Leave out inputs that cannot be read, and say so", to.reading.skip_unreadable);
    input.store("--program", "NAME", "Of a directory's dumps, take only this program's", to.reading.program);
    input.store("--max-input", "SIZE", "The most that one input may hold, unpacked; 2G by default", load.max_bytes,
                parse_bytes);
    input.store("--max-line", "SIZE", "The longest line; 16M by default", load.max_line_bytes, parse_bytes);
    input.store("--max-depth", "N", "The most frames in a stack; 16384 by default", load.max_depth, parse_count);
    input.store("--max-nesting", "N", "How deep a log's JSON may nest; 64 by default", load.max_nesting, parse_count);
    input.value("-j,--jobs", "N", "How many threads to use", [&to](const std::string& text) {
      to.reading.threads = static_cast<unsigned>(std::clamp<std::size_t>(parse_count(text), 1, 256));
    });

    under("Selection").value("--process", "PID", "Keep one process's dumps; repeatable", [&to](const std::string& pid) {
      to.query.labels.emplace("process", std::to_string(parse_count(pid)));
    });
    under("Selection")
        .value("--label", "KEY=VALUE", "Keep samples with that label; repeatable",
               [&to](const std::string& text) { to.query.labels.insert(parse_pair(text, "KEY=VALUE")); });
    max_pause().binaries();

    CommandFlags symbols = under("Symbols");
    symbols.paths("--perf-map", "FILE", "A map of generated code; by default the one with the dump's pid",
                  to.symbols.perf_maps);
    symbols.toggle("--ignore-mismatch", "Take names even from a file that is another build",
                   to.symbols.ignore_mismatch);
    symbols.toggle("--no-symbolize", "Look up no names", to.no_symbolize);
    return symbol_places();
  }

  CLI::App& app() { return command_; }

 private:
  /// The same command, for flags that its help lists under this heading.
  [[nodiscard]] CommandFlags under(const char* heading) const {
    CommandFlags flags = *this;
    flags.heading_ = heading;
    return flags;
  }

  template <typename Value>
  static std::string list_of(const std::vector<std::pair<std::string, Value>>& choices) {
    return fmt::format("{}", fmt::join(choices | std::views::keys, "|"));
  }

  template <typename Value>
  static Value choose(const std::vector<std::pair<std::string, Value>>& choices, const std::string& given) {
    const auto found = std::ranges::find(choices, given, &std::pair<std::string, Value>::first);
    if (found != choices.end()) return found->second;
    throw Error(ErrorCode::invalid_argument, '"' + given + "\" is not one of " + list_of(choices) + '.');
  }

  CLI::App& command_;
  Arguments& arguments_;
  std::string heading_ = command_.option_defaults()->get_group();
};

}  // namespace jeheap::tool
