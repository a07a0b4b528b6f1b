#include "run_summary.hpp"

#include <algorithm>
#include <set>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "inputs.hpp"
#include "launch/run_dumps.hpp"
#include "launch/script_runtimes.hpp"
#include "model/warnings.hpp"

namespace jeheap::tool {

using namespace detail;

namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_programs = 5;

template <typename Row>
std::size_t cut_to_limit(std::vector<Row>& rows, const Query& query) {
  const std::size_t all = rows.size();
  if (query.limit != 0) rows.resize(std::min(all, query.limit));
  return all - rows.size();
}

// The rest of the summary shows what was held, so this has only the sites that grew.
void print_verdict(std::optional<Trend> trend, const Query& query) {
  if (!trend) {
    return print_plain_error(
        fmt::format("\nIt is unknown whether memory grew: that takes {} dumps, and --every sets their pace.\n",
                    RunDumps::shortest_series));
  }
  std::erase_if(trend->rows,
                [&](const TrendRow& row) { return !row.rose() || trend->processes[row.process].short_lived; });
  trend->omitted = cut_to_limit(trend->rows, query);
  print_plain_error('\n' + to_text(*trend, text_options(STDERR_FILENO)));
  for (const Warning& warning : trend->warning_details) {
    if (bears_on_verdict(warning)) print_warnings({warning.message});
  }
}

std::string heading(const ProgramDumps& program, const Profile& dump) {
  const std::uint64_t pid = dump.metadata().pid.value_or(0);
  const auto last = program.at_exit.find(pid);
  return fmt::format(
      "{}, pid {}{}, in its largest dump; {}", program_name(dump.name()), pid,
      program.processes.size() > 1 ? " of " + plural(program.processes.size(), "process") : "",
      last == program.at_exit.end() ? "it left no dump at exit" : format_bytes(last->second) + " was live at exit");
}

}  // namespace

void summarize_run(const std::vector<fs::path>& files, const fs::path& directory, const RunEnd& end,
                   const Arguments& arguments) {
  Query all_rows = arguments.query;
  all_rows.limit = 0;
  const auto [programs, trend, series] = [&] {
    Reading reading(arguments);
    reading.options.query = all_rows;
    return collect_run_dumps(files, reading.options, end.facts, !arguments.output.empty(),
                             [](const Error& error) { print_warnings({error.what()}); });
  }();
  if (programs.empty()) {
    // A warning has given the cause, or a note is about to say that the dumps are still to come.
    if ((end.gave_cause || !end.facts.children.empty()) && arguments.output.empty()) return;
    fail(ErrorCode::io, "the command left no dump{}.",
         end.gave_cause ? "" : ", as it was ended before its first one. To have one sooner, lower --every");
  }
  print_verdict(trend, arguments.query);
  for (std::size_t i = 0; i < std::min(programs.size(), most_programs); ++i) {
    const ProgramDumps& program = programs[i];
    // A shell that only started the others is of no interest.
    if (!program.largest || (i > 0 && program.bytes < std::min(0x1p20, programs[0].bytes / 10))) continue;
    const Profile& profile = *program.largest;
    Top result = top(profile, all_rows);
    std::erase_if(result.rows, [](const TopRow& row) { return row.self.value == 0; });
    result.omitted = cut_to_limit(result.rows, arguments.query);
    print_plain_error("\n");
    print_note(heading(program, profile));
    print_plain_error(to_text(result, text_options(STDERR_FILENO)));

    print_warnings(result.warnings);
    if (result.memory && result.memory->outside > std::max(0x1p26, result.memory->rss / 2)) {
      print_note(
          "most of its memory is outside jemalloc, and cannot be profiled. It may have its own allocator, a "
          "garbage-collected heap or mapped files.");
    }
    if (const std::string note = explain_missing_script_frames(profile); !note.empty()) print_note(note);
  }
  if (const std::optional<Profile>& largest = programs[0].largest; largest && !arguments.output.empty()) {
    write_atomically(
        arguments.output,
        to_html(*largest, {.query = all_rows, .trend = trend, .series = &series, .notes = arguments.filter_notes}));
  }
  if (programs.size() > most_programs)
    print_note(plural(programs.size() - most_programs, "smaller program") + " left out.");
  print_note(fmt::format("the dumps{} are in {}{}.", arguments.launch.log ? " and logs" : "", directory.string(),
                         arguments.output.empty() ? "" : ", and the page is " + arguments.output));
}

}  // namespace jeheap::tool
