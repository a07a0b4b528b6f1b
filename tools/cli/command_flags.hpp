#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>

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
        ->take_all();
  }

  template <typename Value>
  CLI::Option* choice(const std::string& name, const char* help, Value& target,
                      const std::vector<std::pair<std::string, Value>>& choices) {
    return value(name, list_of(choices).c_str(), help,
                 [&target, choices](const std::string& given) { target = choose(choices, given); });
  }

  CLI::Option* toggle(const std::string& names, const char* help, bool& target) {
    return command_.add_flag(names, target, help);
  }

  CLI::Option* paths(const std::string& name, const char* kind, const char* help,
                     std::vector<std::filesystem::path>& target) {
    return value(name, kind, help, [&target](const std::string& path) { target.emplace_back(path); });
  }

  CLI::Option* output(const char* help) {
    return value("-o,--output", "FILE", help,
                 [&target = arguments_.output](const std::string& path) { target = path; });
  }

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
    value("--keep-files", "N",
          "Thin the dumps to N, and the peak; by default 100 of a process and 2000 in all, and 0 is all",
          [&limits](const std::string& text) { limits.files = parse_count(text); });
    value("--keep-bytes", "SIZE", "The same by size; 2G if neither is given",
          [&limits](const std::string& text) { limits.bytes = parse_bytes(text); });
    return *this;
  }

  CommandFlags& max_pause() {
    value("--max-pause", "TIME", "The longest that a process may be stopped; 5s by default",
          [&to = arguments_](const std::string& text) {
            to.process.max_pause = std::chrono::milliseconds(parse_milliseconds(text));
          })
        ->group("Input");
    return *this;
  }

  CommandFlags& binaries() {
    paths("--binary", "FILE", "A copy of the program or a library, or its debug file; repeatable",
          arguments_.symbols.binaries)
        ->group("Symbols");
    return *this;
  }

  CommandFlags& sysroot() {
    value("--sysroot", "DIR", "The root of the profiled process's file system",
          [&to = arguments_](const std::string& path) { to.symbols.sysroot = path; })
        ->group("Symbols");
    return *this;
  }

  CommandFlags& two_inputs() {
    command_.add_option("BEFORE", arguments_.reading.base, "The earlier input; a directory stands for its mean")
        ->required();
    command_.add_option("AFTER", arguments_.inputs, "The later input")
        ->required()
        ->expected(1)
        ->allow_extra_args(false);
    return reading();
  }

  CommandFlags& base_binaries() {
    paths("--base-binary", "FILE", "As --binary, for the earlier input only", arguments_.reading.base_binaries)
        ->group("Symbols");
    return *this;
  }

  CommandFlags& symbol_places() {
    Arguments& to = arguments_;
    for (CLI::Option* option :
         {paths("--debug-dir", "DIR", "Also look here for debug files; repeatable", to.symbols.debug_dirs),

          command_.add_flag_callback(
              "--no-cache", [&to] { to.symbols.cache_dir.clear(); }, "Neither read nor write the symbol cache")}) {
      option->group("Symbols");
    }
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
    for (CLI::Option* option :
         {choice("--metric", "What to count; inuse_space by default", query.metric, metrics)
              ->each([&given = arguments_.metric_given](const std::string&) { given = true; }),
          pattern("--focus", "Keep only stacks with a matching function (a Perl pattern)", query.focus),
          pattern("--ignore", "Drop stacks with a matching function", query.ignore),

          value("--thread", "ID|NAME", "Keep one thread",
                [&query](const std::string& thread) { query.thread = thread; })}) {
      option->group("Selection");
    }
    return frame_choice();
  }

  CommandFlags& frame_choice() {
    Query& query = arguments_.query;
    for (CLI::Option* option :
         {pattern("--hide", "Drop matching frames, and charge their callers", query.hide),
          toggle("--keep-std", "Charge the standard library's and the interpreter's frames, not their callers",
                 query.keep_std),
          command_.add_flag_callback(
              "--hide-wrappers", [&to = arguments_] { to.hide_wrappers = true; },
              "Charge the callers of wrappers such as zmalloc; the default in text and the page"),
          command_.add_flag_callback(
              "--keep-wrappers", [&to = arguments_] { to.hide_wrappers = false; },
              "Charge the wrappers themselves, as JSON and exports do"),
          toggle("--full-names", "Keep template and call arguments in names", query.full_names)}) {
      option->group("Selection");
    }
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
    value("--limit", "N", help, [&target](const std::string& text) { target = parse_count(text); });
    return *this;
  }

  CommandFlags& latest() {
    toggle("--latest", "Add up each process's latest dump, instead of taking the mean", arguments_.reading.latest)
        ->group("Selection");
    return *this;
  }

  CommandFlags& base() {
    value("--base", "INPUT", "Show the change since this input",
          [&target = arguments_.reading.base](const std::string& input) { target = input; });
    return base_binaries();
  }

  CommandFlags& rows(std::optional<std::size_t>& count) {
    grouping().limit(count, "How many rows; 0 is all. By default 20, or all in JSON");
    toggle("--cum", "Sort and judge by cumulative value", arguments_.query.cumulative);
    toggle("--json", "Print JSON", arguments_.json);
    return *this;
  }

  CommandFlags& gate(const char* help) {
    value("--fail-above", "SIZE", help,
          [&target = arguments_.fail_above](const std::string& text) { target = parse_size(text); });
    return *this;
  }

  CommandFlags& reading() {
    Arguments& to = arguments_;
    for (CLI::Option* option :
         {toggle("--allow-truncated", "Read what there is of a cut file", to.reading.load.allow_truncated),
          toggle("--skip-unreadable", "Leave out inputs that cannot be read, and say so", to.reading.skip_unreadable),
          value("--program", "NAME", "Of a directory's dumps, take only this program's",
                [&to](const std::string& name) { to.reading.program = name; }),
          value("--max-input", "SIZE", "The most that one input may hold, unpacked; 2G by default",
                [&to](const std::string& text) { to.reading.load.max_bytes = parse_bytes(text); }),
          value("--max-line", "SIZE", "The longest line; 16M by default",
                [&to](const std::string& text) { to.reading.load.max_line_bytes = parse_bytes(text); }),
          value("--max-depth", "N", "The most frames in a stack; 16384 by default",
                [&to](const std::string& text) { to.reading.load.max_depth = parse_count(text); }),
          value("--max-nesting", "N", "How deep a log's JSON may nest; 64 by default",
                [&to](const std::string& text) { to.reading.load.max_nesting = parse_count(text); }),
          value("-j,--jobs", "N", "How many threads to use", [&to](const std::string& text) {
            to.reading.threads = static_cast<unsigned>(std::clamp<std::size_t>(parse_count(text), 1, 256));
          })}) {
      option->group("Input");
    }
    for (CLI::Option* option :
         {value(
              "--process", "PID", "Keep one process's dumps; repeatable",
              [&to](const std::string& pid) { to.query.labels.emplace("process", std::to_string(parse_count(pid))); }),
          value("--label", "KEY=VALUE", "Keep samples with that label; repeatable",
                [&to](const std::string& text) { to.query.labels.insert(parse_pair(text, "KEY=VALUE")); })}) {
      option->group("Selection");
    }
    max_pause().binaries();
    for (CLI::Option* option :
         {paths("--perf-map", "FILE", "A map of generated code; by default the one with the dump's pid",
                to.symbols.perf_maps),
          toggle("--ignore-mismatch", "Take names even from a file that is another build", to.symbols.ignore_mismatch),
          toggle("--no-symbolize", "Look up no names", to.no_symbolize)}) {
      option->group("Symbols");
    }
    return symbol_places();
  }

  CLI::App& app() { return command_; }

 private:
  template <typename Value>
  static std::string list_of(const std::vector<std::pair<std::string, Value>>& choices) {
    std::string list;
    for (const auto& one : choices) list += (list.empty() ? "" : "|") + one.first;
    return list;
  }

  template <typename Value>
  static Value choose(const std::vector<std::pair<std::string, Value>>& choices, const std::string& given) {
    const auto found = std::ranges::find(choices, given, &std::pair<std::string, Value>::first);
    if (found != choices.end()) return found->second;
    throw Error(ErrorCode::invalid_argument, '"' + given + "\" is not one of " + list_of(choices) + '.');
  }

  CLI::App& command_;
  Arguments& arguments_;
};

}  // namespace jeheap::tool
