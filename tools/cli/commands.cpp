#include "commands.hpp"

#include <unistd.h>

#include <cmath>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "fetch.hpp"
#include "inputs.hpp"
#include "model/warnings.hpp"
#include "output_guard.hpp"

namespace jeheap::tool {
namespace {

template <typename Result>
void show(const Result& result, const Arguments& arguments) {
  print(arguments.json ? to_json(result) : to_text(result, text_options()));
  print_warnings(result.warnings);
}

int gate(const Estimate& estimate, std::string_view what, const Arguments& arguments) {
  if (!arguments.fail_above) return 0;
  const bool known = !std::isnan(estimate.low);
  if (!known) print_warnings({"the sampling error is unknown, so --fail-above goes by the estimate alone."});
  if ((known ? estimate.low : estimate.value) <= *arguments.fail_above) return 0;
  const Metric metric = arguments.query.metric;
  const auto format =
      metric == Metric::inuse_space || metric == Metric::alloc_space ? detail::format_bytes : detail::format_count;
  print_note(fmt::format("the {} of {} is above the limit of {}{}.", what, format(estimate.value),
                         format(*arguments.fail_above), known ? ", beyond sampling error" : ""));
  return exit_limit_passed;
}

void write_output(std::string_view content, const Arguments& arguments) {
  if (!arguments.output.empty() && arguments.output != "-") return detail::write_atomically(arguments.output, content);
  if ((content.starts_with("\x1f\x8b") || arguments.format == "fuchsia") && isatty(STDOUT_FILENO) != 0) {
    detail::fail(ErrorCode::invalid_argument,
                 "the output is binary, and standard output is a terminal. Name a file with -o.");
  }
  print(content);
}

void write_pprof(const Profile& profile, const Arguments& arguments) {
  write_output(serialize(profile, Format::pprof, {.metric = arguments.query.metric}), arguments);
}

// A file that is read again later keeps the standard library's frames, so that its reader has the choice.
Profile selected(const Profile& profile, Query query) {
  query.keep_std = true;
  return query.focus || query.ignore || query.hide || !query.thread.empty() || !query.labels.empty()
             ? filter(profile, query)
             : profile;
}

// What a report would have said about its input.
void print_remarks(const Profile& profile, const Arguments& arguments) {
  Query query = arguments.query;
  query.limit = 1;
  const bool look_for_gaps =
      query.metric != Metric::inuse_space || (!arguments.no_symbolize && profile.has(query.metric));
  print_warnings(look_for_gaps ? top(profile, query).warnings : profile.warnings());
}

// What only the command line knows of a page's subject.
std::vector<std::string> page_notes(const Arguments& arguments) {
  const auto shown = [](const std::string& input) { return is_url(input) ? public_url(input) : input; };
  const InputOptions& reading = arguments.reading;
  std::vector<std::string> notes = arguments.filter_notes;
  if (!reading.program.empty()) notes.push_back("only the program " + reading.program);
  if (reading.base.empty()) return notes;
  const std::size_t more = arguments.inputs.size() - 1;
  notes.insert(notes.begin(), fmt::format("from {} to {}{}", shown(reading.base), shown(arguments.inputs[0]),
                                          more == 0 ? "" : " and " + detail::plural(more, "more input")));
  return notes;
}

std::string exported(const Profile& profile, const Arguments& arguments) {
  const Query& query = arguments.query;
  if (arguments.format == "svg") return to_svg(profile, query);
  if (arguments.format == "dot") return to_dot(profile, query);
  if (arguments.format == "callgrind") return to_callgrind(profile, query);
  if (arguments.format == "symbolized") return serialize(selected(profile, query), Format::symbolized);
  if (arguments.format == "pprof") return serialize(selected(profile, query), Format::pprof, {.metric = query.metric});
  return serialize(filter(profile, query), Format::folded, {.metric = query.metric});
}

// A profile of allocations has no live memory to show, and each report's heading says which it is.
Arguments fitted_to(const Profile& profile, Arguments arguments) {
  if (!arguments.metric_given && !profile.has(Metric::inuse_space) && profile.has(Metric::alloc_space))
    arguments.query.metric = Metric::alloc_space;
  return arguments;
}

Profile subject_of(const Arguments& arguments, Series* series = nullptr) {
  return load_subject(arguments.inputs, Reading(arguments).options, series);
}

Series series_of(const Arguments& arguments) { return load_series(arguments.inputs, Reading(arguments).options); }

std::string program_of(const Profile& profile) { return detail::printable(detail::program_name(profile.name())); }

// A thread or a metric need not be every program's.
std::vector<Top> top_of_each(const std::vector<Profile>& programs, const Query& query) {
  std::vector<Top> results;
  for (const Profile& program : programs) {
    try {
      results.push_back(top(program, query));
    } catch (const Error& error) {
      if (results.empty() && &program == &programs.back()) throw;
      print_warnings({fmt::format("{} is left out: {}", program_of(program), error.what())});
    }
  }
  return results;
}

std::optional<AllocationLog> log_if_any(const Arguments& arguments) {
  const std::string& first = arguments.inputs[0];
  if (arguments.inputs.size() > 1 || is_url(first) || is_process(first) ||
      std::filesystem::is_directory(first, detail::no_throw()))
    return std::nullopt;
  try {
    return Reading(arguments).log(true);
  } catch (const Error& error) {
    // Only a regular file can be read a second time, as a dump.
    if (error.code() != ErrorCode::not_a_profile || !std::filesystem::is_regular_file(first, detail::no_throw()) ||
        !arguments.maps_from.empty())
      throw;
  }
  return std::nullopt;
}

}  // namespace

int run_top(const Arguments& arguments) {
  const std::vector<Profile> profiles = load_programs(arguments.inputs, Reading(arguments).options);
  std::vector<Top> results = top_of_each(profiles, fitted_to(profiles[0], arguments).query);
  if (results.size() == 1) {
    show(results[0], arguments);
  } else if (arguments.json) {
    detail::Warnings note;
    note.add("several_programs", {{"count", results.size()}, {"program", program_of(results[0].profile)}});
    note.copy_to(results[0]);
    print(to_json(results));
    for (const Top& result : results) print_warnings(result.warnings);
  } else {
    for (const Top& result : results) {
      print(fmt::format("{}== {} ==\n", &result == results.data() ? "" : "\n", program_of(result.profile)));
      show(result, arguments);
    }
  }
  int code = 0;
  for (const Top& result : results) code = std::max(code, gate(result.total, "total", arguments));
  return code;
}

int run_diff(const Arguments& arguments) {
  if (arguments.output == "-")
    detail::fail(ErrorCode::invalid_argument, "diff prints its report on standard output. Name a file with -o.");
  const Profile difference = subject_of(arguments);
  const Changes result = changes(difference, arguments.query);
  if (!arguments.output.empty()) write_pprof(selected(difference, arguments.query), arguments);
  show(result, arguments);
  const int code = gate(result.change, "growth", arguments);
  if (code != 0 || !arguments.fail_above || !result.may_be_too_low) return code;
  print_error("--fail-above cannot be judged across a reset of the profiler. Compare two dumps from one side of it.");
  return exit_bad_input;
}

int run_trend(const Arguments& arguments) {
  const auto judge = [series = series_of(arguments)] {
    Progress progress;
    progress.set("judging the series");
    return series.trend();
  };
  const Trend trend = judge();
  show(trend, arguments);
  // Only growth that sampling cannot explain is in that figure.
  return gate({trend.growth, trend.growth, trend.growth}, "growth", arguments);
}

int run_merge(const Arguments& arguments) {
  const std::optional<double> divisor = arguments.sum ? 1 : arguments.divide_by;
  const Profile profile = selected(load_merged(arguments.inputs, Reading(arguments).options, divisor), arguments.query);
  print_remarks(profile, arguments);
  write_pprof(profile, arguments);
  print_note(fmt::format(
      "wrote the {} of {}{} to {}.", arguments.sum || arguments.divide_by || arguments.reading.latest ? "sum" : "mean",
      detail::plural(profile.inputs(), "dump"),
      arguments.divide_by ? fmt::format(", divided by {:g},", *arguments.divide_by) : "", arguments.output));
  return 0;
}

int run_dump(const Arguments& arguments) {
  protect_inputs(arguments);
  const bool to_stream = arguments.output == "-";
  dump_process(arguments.inputs[0], to_stream ? "/dev/stdout" : arguments.output, process_options(arguments));
  return 0;
}

int run_export(const Arguments& given) {
  const Profile profile = subject_of(given);
  const Arguments arguments = fitted_to(profile, given);
  print_remarks(profile, arguments);
  write_output(exported(profile, arguments), arguments);
  if (profile.inputs() > 1 && !arguments.reading.latest)
    print_note(fmt::format("the output stands for {} dumps, averaged unless they were saved as a sum; see --latest.",
                           profile.inputs()));
  return 0;
}

int run_report(const Arguments& given) {
  Query all_rows = given.query;
  all_rows.limit = 0;
  Series series(all_rows);
  series.keep_samples();
  const Profile profile = subject_of(given, &series);
  const Arguments arguments = fitted_to(profile, given);
  all_rows.metric = arguments.query.metric;
  PageOptions options{.query = all_rows, .title = given.title, .series = &series, .notes = page_notes(given)};
  std::vector<std::string> warnings;
  options.on_warning = [&](const Warning& warning) {
    if (!given.no_symbolize || !detail::has_code(warning, "not_symbolized")) warnings.push_back(warning.message);
  };
  const auto draw = [&] {
    Progress progress;
    progress.set("drawing the page");
    if (series.has_trend()) options.trend = series.trend();
    return to_html(profile, options);
  };
  const std::string page = draw();
  print_warnings(warnings);
  write_output(page, arguments);
  return 0;
}

int run_trace(const Arguments& arguments) {
  const TraceFormat format = arguments.format == "fuchsia" ? TraceFormat::fuchsia : TraceFormat::json;
  const std::optional<AllocationLog> log = log_if_any(arguments);
  const Trace trace = log ? to_trace(*log, format, arguments.query) : to_trace(series_of(arguments), format);
  print_warnings(trace.warnings);
  write_output(trace.content, arguments);
  return 0;
}

int run_lifetimes(const Arguments& arguments) {
  const AllocationLog log = Reading(arguments).log(false);
  show(lifetimes(log, arguments.query), arguments);
  return 0;
}

int run_annotate(const Arguments& arguments) {
  const Profile profile = subject_of(arguments);
  AnnotateOptions options = arguments.annotation;
  options.query = arguments.query;
  options.symbols = arguments.symbols;
  if (arguments.instructions)
    show(annotate_calls(profile, options), arguments);
  else
    show(annotate_source(profile, options), arguments);
  if (profile.inputs() > 1 && !arguments.reading.latest)
    print_note(fmt::format("the figures are the mean of {} dumps; see --latest.", profile.inputs()));
  return 0;
}

}  // namespace jeheap::tool
