#include "arguments.hpp"

#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "command_flags.hpp"
#include "commands.hpp"
#include "pattern.hpp"
#include "terminal.hpp"
#include "units.hpp"

namespace jeheap::tool {
namespace {

constexpr std::size_t default_text_rows = 20;

constexpr const char* footer =
    R"(An INPUT is a dump (plain or gzipped), a symbolized dump, a pprof file, a directory or archive
of these, a running process as pid:N, a core file, a URL, or - for standard input. Several inputs are averaged.
`jeheap INPUT...` means `jeheap top INPUT...`.

To profile a program, or one that is running:
  jeheap run -- ./program
  jeheap inspect pid:4711

Exit codes: 0 success, 1 a --fail-above limit was passed, 2 bad usage or input.)";

unsigned usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? static_cast<unsigned>(std::clamp(CPU_COUNT(&cores), 1, 8))
                                                         : 1;
}

std::filesystem::path cache_directory() {
  const char* xdg = std::getenv("XDG_CACHE_HOME");
  if (xdg != nullptr && *xdg != '\0') return std::filesystem::path(xdg) / "jeheap";
  const char* home = std::getenv("HOME");
  return home != nullptr && *home != '\0' ? std::filesystem::path(home) / ".cache/jeheap" : "";
}

void add_run(CLI::App& app, Arguments& to, std::optional<std::size_t>& limit) {
  CommandFlags run(app, to, "run", "Profile any program", run_program);
  using detail::Runtime;
  detail::LaunchOptions& how = to.launch;
  run.store("--out", "DIR", "Where the dumps go; jeheap-NAME-PID by default", to.run_directory);
  run.store("--every", "TIME", "How often to dump; 10s by default, and 0 is never", how.every_ms, parse_milliseconds);
  run.value("--sample", "SIZE", "The mean bytes between samples, to the nearest power of two; 512K by default",
            [&how](const std::string& text) { how.sample = std::clamp(parse_size(text), 1.0, 0x1p40); });
  run.store("--signal", "NAME", "Dump on this signal; USR2 by default, and USR1 for Java", how.signal, parse_signal);
  run.dump_limits();
  run.store("--jemalloc", "FILE", "The jemalloc to preload", how.jemalloc);
  run.choice("--runtime", "Whose frames to name; by default, judged by the command", how.runtime,
             {{"python", Runtime::python}, {"node", Runtime::node}, {"java", Runtime::java}, {"none", Runtime::none}});
  run.toggle("--log", "Also record the allocation log, for lifetimes and trace", how.log);
  run.store("--report", "FILE", "Also write the report page", to.output);
  run.grouping().limit(limit, "How many rows in the summary; 10 by default").selection().symbol_places();
  run.app().add_option("COMMAND", to.inputs, "The program and its arguments")->required();
}

// CLI11 would take the command's flags for ours, and split a word such as [a,b].
std::vector<std::string> take_command(std::vector<std::string>& words, const CLI::App& run) {
  auto word = words.begin() + 1;
  for (; word != words.end() && word->starts_with('-') && *word != "--"; ++word) {
    const CLI::Option* const option = run.get_option_no_throw(*word);
    if (option != nullptr && option->get_expected_min() > 0 && word + 1 != words.end()) ++word;
  }
  std::vector<std::string> command(word != words.end() && *word == "--" ? word + 1 : word, words.end());
  words.erase(word, words.end());
  if (!command.empty()) words.emplace_back("COMMAND");
  return command;
}

void add_process_commands(CLI::App& app, Arguments& to, std::optional<std::size_t>& limit) {
  CommandFlags watch(app, to, "watch", "A live view of a process, a URL or a directory of dumps", run_watch);
  watch.value("--every", "TIME", "How often to look; 10s by default", [&to](const std::string& text) {
    to.launch.every_ms = std::max<std::uint64_t>(parse_milliseconds(text), 1);
  });
  watch.store("--count", "N", "End after this many looks", to.count, parse_count);
  watch.store("--out", "DIR", "Keep the dumps there", to.run_directory);
  watch.dump_limits().grouping().limit(limit, "Off a terminal, how many rows; 10 by default").selection();
  watch.one_input("INPUT", "pid:N, a URL, or a directory that is filling with dumps").reading();

  CommandFlags inspect(app, to, "inspect", "What is lost, what is held, and by which variable", run_inspect);
  inspect.one_input("PROCESS", "pid:N, or a core file").max_pause().binaries().symbol_places().frame_choice();
  inspect.limit(limit, "How many holders; 10 by default, and 0 is all").toggle("--json", "Print JSON", to.json);
  inspect.store("--base", "EARLIER", "Show which holder grew since this core or saved result", to.reading.base);
  inspect.output("Also save the result: as JSON in FILE.json, as a page in FILE.html, and otherwise as pprof");

  CommandFlags dump(app, to, "dump", "Write a dump of a running process or a core file", run_dump);
  dump.one_input("PROCESS", "pid:N, or a core file")
      .max_pause()
      .binaries()
      .sysroot()
      .output("The file to write")
      ->required();
}

void add_commands(CLI::App& app, Arguments& to, std::optional<std::size_t>& limit) {
  add_run(app, to, limit);
  add_process_commands(app, to, limit);
  CommandFlags(app, to, "top", "Who holds the memory", run_top)
      .rows(limit)
      .gate("Exit 1 if the total is above SIZE beyond sampling error")
      .selection()
      .latest()
      .inputs();

  CommandFlags diff(app, to, "diff", "What changed, and whether sampling explains it", run_diff);
  diff.rows(limit)
      .gate("Exit 1 if the growth is above SIZE beyond sampling error")
      .selection()
      .latest()
      .two_inputs()
      .base_binaries();
  diff.toggle("--normalize", "Scale AFTER to the total of BEFORE", to.reading.normalize);
  diff.output("Also save the difference, as pprof");

  CommandFlags(app, to, "trend", "Whether a service grew over a series of dumps, and where", run_trend)
      .rows(limit)
      .gate("Exit 1 if the service grew by more than SIZE")
      .selection()
      .inputs();

  CommandFlags merge(app, to, "merge", "Save the mean or the sum of many dumps as one pprof file", run_merge);
  merge.value("--keep-label", "KEY", "Put this label of whole dumps, such as process, on their samples; repeatable",
              [&to](const std::string& key) { to.reading.merge.keep_labels.push_back(key); });
  merge.selection().latest().inputs().output("The file to write")->required();
  merge.store("--divide-by,--divide_by", "N", "Save the sum divided by N", to.divide_by, parse_divisor)
      ->excludes(merge.toggle("--sum", "Save the sum", to.sum));

  CommandFlags convert(app, to, "export", "Write a profile in another format", run_export);
  convert.grouping()
      .limit(limit, "In a dot graph, how many nodes")
      .selection()
      .latest()
      .inputs()
      .base()
      .output("The file to write; standard output by default");
  std::vector<std::pair<std::string, std::string>> formats;
  for (const char* name : {"pprof", "folded", "symbolized", "callgrind", "dot", "svg"})
    formats.emplace_back(name, name);
  convert.choice("--format", "The format to write; svg is a flame graph", to.format, formats)->required();

  CommandFlags report(app, to, "report", "Write one self-contained page, with a flame graph", run_report);
  report.selection().latest().inputs().base().output("The HTML file to write")->required();
  report.store("--title", "TEXT", "The page's title", to.title);

  CommandFlags annotate(app, to, "annotate", "Source lines or call instructions, with their memory", run_annotate);
  annotate
      .value("--function", "RE", "Which functions to list (a Perl pattern)",
             [&to](const std::string& text) {
               to.annotation.function = either(to.annotation.function, compile_pattern(text));
             })
      ->required();
  annotate
      .choice("--sort", "How to order instructions; offset by default", to.annotation.order,
              {{"offset", CallOrder::offset}, {"count", CallOrder::count}, {"bytes", CallOrder::bytes}})
      ->needs(annotate.toggle("--instructions", "One row for each call instruction", to.instructions));
  annotate.value(
      "--source-map", "FROM=TO", "Read sources under FROM from TO instead; repeatable",
      [&to](const std::string& text) { to.annotation.source_map.emplace_back(parse_pair(text, "FROM=TO")); });
  annotate.limit(limit, "How many functions or calls; 0 is all")
      .selection()
      .latest()
      .inputs()
      .toggle("--json", "Print JSON", to.json);

  const auto maps_from = [&to](CommandFlags& flags) {
    flags.store("--maps-from", "DUMP", "A dump of the log's process, to name it by; by default one beside the log",
                to.maps_from);
  };
  CommandFlags trace(app, to, "trace", "Write a series of dumps, or an allocation log, as a timeline for Perfetto",
                     run_trace);
  trace.grouping().limit(limit, "How many sites get a counter; 10 by default").selection().inputs();
  trace.output("The file to write")->required();
  trace.choice("--format", "The format to write; json by default", to.format,
               {{"json", "json"}, {"fuchsia", "fuchsia"}});
  maps_from(trace);

  CommandFlags lifetimes(app, to, "lifetimes", "How long objects live, and how large they are", run_lifetimes);
  lifetimes.grouping().limit(limit, "How many rows; 0 is all. By default 20, or all in JSON").selection().log();
  lifetimes.toggle("--json", "Print JSON", to.json);
  maps_from(lifetimes);

  CommandFlags doctor(app, to, "doctor", "Why profiling or symbols do not work, and the remedy", run_doctor);
  doctor.symbol_places()
      .store("--pid", "PID", "Check a running process", to.pid, parse_count)
      ->excludes(doctor.app()
                     .add_option("PROGRAM", to.inputs, "Check a program, in this environment; it is not run")
                     ->expected(1)
                     ->allow_extra_args(false));

  app.add_subcommand("jeprof", "jeprof's own command line; see `jeheap jeprof --help`");

  CommandFlags lookup(app, to, "addr2line", "Name addresses from standard input, as `addr2line -a -f -i` does",
                      run_addr2line);
  lookup.symbol_places().store("-e,--exe", "FILE", "The ELF file", to.executable)->required();
  lookup.toggle("-C,--demangle", "Demangle names", to.demangle);
  lookup.app().add_flag("-a,-f,-i")->description("Accepted, and always on");
  lookup.app().add_option("ADDRESS", to.inputs, "Addresses, instead of standard input");
}

}  // namespace

Arguments default_arguments() {
  Arguments arguments;
  arguments.symbols.threads = arguments.reading.threads = usable_cores();
  arguments.symbols.cache_dir = cache_directory();
  arguments.symbols.debuginfod = true;
  return arguments;
}

ProcessOptions process_options(const Arguments& arguments) {
  ProcessOptions options = arguments.process;
  options.binaries = arguments.reading.base_binaries;
  options.binaries.insert(options.binaries.end(), arguments.symbols.binaries.begin(), arguments.symbols.binaries.end());
  options.sysroot = arguments.symbols.sysroot;
  return options;
}

std::variant<Arguments, int> parse_arguments(std::vector<std::string> words) {
  Arguments arguments = default_arguments();
  std::optional<std::size_t> limit;

  CLI::App app("jeheap finds where memory goes, from jemalloc heap profiles.", "jeheap");
  app.set_version_flag("--version", "jeheap " JEHEAP_VERSION);
  app.require_subcommand(1);
  app.get_formatter()->column_width(28);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  add_commands(app, arguments, limit);
  app.footer(footer);
  if (words.empty()) {
    print_plain_error(app.help());
    return exit_bad_input;
  }
  if (words[0] == "help")
    words = words.size() > 1 ? std::vector<std::string>{words[1], "--help"} : std::vector<std::string>{"--help"};
  const auto commands = app.get_subcommands([&](const CLI::App* command) { return command->get_name() == words[0]; });
  if (commands.empty() && words[0] != "--help" && words[0] != "-h" && words[0] != "--version")
    words.insert(words.begin(), "top");

  const std::string command = words[0];
  const std::vector<std::string> to_run =
      command == "run" ? take_command(words, *commands[0]) : std::vector<std::string>();
  try {
    std::ranges::reverse(words);
    app.parse(words);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    print(text.str());
    return 0;
  } catch (const CLI::ParseError& error) {
    std::string message = error.what();
    print_error(message + (message.ends_with('.') ? "" : ".") + " See `jeheap " + command + " --help`.");
    return exit_bad_input;
  }
  if (command == "run") arguments.inputs = to_run;
  const std::size_t rows = command == "run" || command == "trace" || command == "watch" || command == "inspect"
                               ? default_text_rows / 2
                               : default_text_rows;
  arguments.query.limit = limit.value_or(arguments.json || command == "export" || arguments.instructions ? 0 : rows);
  arguments.symbols.threads = arguments.reading.threads;
  // Scripts and other tools get the rows that release 1.0 gave them, unless they ask.
  const bool for_people = command == "run" || command == "report" || command == "top" || command == "diff" ||
                          command == "trend" || command == "watch" || command == "inspect";
  arguments.query.hide_wrappers = arguments.hide_wrappers.value_or(for_people && !arguments.json);
  // A file is asked other questions later, so it keeps its processes apart if there is room.
  if (command == "merge" || arguments.format == "pprof")
    arguments.reading.merge.max_samples_by_process = MergeOptions().max_samples_by_process;
  return arguments;
}

}  // namespace jeheap::tool
