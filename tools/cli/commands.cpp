#include "commands.hpp"

#include <unistd.h>

#include <cmath>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "inputs.hpp"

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

void write_output(const Profile& profile, Format format, const Arguments& arguments) {
  const SaveOptions options{.metric = arguments.query.metric};
  if (!arguments.output.empty() && arguments.output != "-") return save(profile, arguments.output, format, options);
  if (format == Format::pprof && isatty(STDOUT_FILENO) != 0) {
    detail::fail(ErrorCode::invalid_argument,
                 "a pprof file is binary, and standard output is a terminal. Name a file with -o.");
  }
  print(serialize(profile, format, options));
}

// A file that is read again later keeps the standard library's frames, so that its reader has the choice.
Profile selected(const Profile& profile, Query query) {
  query.keep_std = true;
  return query.focus || query.ignore || query.hide || !query.thread.empty() ? filter(profile, query) : profile;
}

void print_gaps(const Profile& profile, const Arguments& arguments) {
  const Query query{.metric = arguments.query.metric, .limit = 1};
  const bool check_metric = query.metric != Metric::inuse_space;
  print_warnings(check_metric || (!arguments.no_symbolize && profile.has(query.metric)) ? top(profile, query).warnings
                                                                                        : profile.warnings());
}

}  // namespace

int run_top(const Arguments& arguments) {
  const Profile profile = Inputs(arguments).mean(arguments.inputs);
  const Top result = top(profile, arguments.query);
  show(result, arguments);
  return gate(result.total, "total", arguments);
}

int run_diff(const Arguments& arguments) {
  if (arguments.output == "-")
    detail::fail(ErrorCode::invalid_argument, "diff prints its report on standard output. Name a file with -o.");
  const Profile difference = [&] {
    Inputs inputs(arguments);
    // Both are read before either is named, and in order, since a URL gives the heap as it is at that moment.
    const Profile before = inputs.unnamed_mean({arguments.base});
    const Profile after = inputs.named(inputs.unnamed_mean(arguments.inputs));
    return diff(inputs.named(before, arguments.base_binaries), after, {.normalize = arguments.normalize});
  }();
  const Changes result = changes(difference, arguments.query);
  if (!arguments.output.empty()) write_output(selected(difference, arguments.query), Format::pprof, arguments);
  show(result, arguments);
  return gate(result.change, "growth", arguments);
}

int run_trend(const Arguments& arguments) {
  Series series(arguments.query);
  const std::vector<std::string> omissions = [&] {
    Inputs inputs(arguments);
    return inputs.for_each(arguments.inputs, [&](const Profile& dump) { series.add(inputs.named(dump)); });
  }();
  Trend result = series.trend();
  result.warnings.insert(result.warnings.end(), omissions.begin(), omissions.end());
  show(result, arguments);
  return 0;
}

int run_merge(const Arguments& arguments) {
  const Profile profile = [&] {
    Inputs inputs(arguments);
    const Merger merger = inputs.merged(arguments.inputs);
    const double divisor = arguments.divide_by.value_or(arguments.sum ? 1 : static_cast<double>(merger.inputs()));
    return selected(inputs.named(merger.divided_by(divisor)), arguments.query);
  }();
  print_gaps(profile, arguments);
  write_output(profile, Format::pprof, arguments);
  print_note(fmt::format("wrote the {} of {}{} to {}.", arguments.sum || arguments.divide_by ? "sum" : "mean",
                         detail::plural(profile.inputs(), "dump"),
                         arguments.divide_by ? fmt::format(", divided by {:g},", *arguments.divide_by) : "",
                         arguments.output));
  return 0;
}

int run_export(const Arguments& arguments) {
  const Profile whole = Inputs(arguments).mean(arguments.inputs);
  const Profile profile =
      arguments.format == Format::symbolized ? selected(whole, arguments.query) : filter(whole, arguments.query);
  print_gaps(profile, arguments);
  write_output(profile, arguments.format, arguments);
  if (profile.inputs() > 1)
    print_note(
        fmt::format("the output stands for {} dumps, averaged unless they were saved as a sum.", profile.inputs()));
  return 0;
}

}  // namespace jeheap::tool
