#include <jeheap/inspect.hpp>

#include "base/files.hpp"
#include "commands.hpp"
#include "output_guard.hpp"
#include "terminal.hpp"

namespace jeheap::tool {
namespace {

std::string saved_form(const Inspection& inspection, std::string_view path) {
  if (path.ends_with(".json")) return to_json(inspection);
  if (path.ends_with(".html")) return to_html(inspection);
  return serialize(inspection.profile, Format::pprof);
}

Inspection inspect_with_progress(const Arguments& arguments) {
  Progress progress;
  return inspect(arguments.inputs[0],
                 {arguments.process.max_pause, arguments.symbols, arguments.query, arguments.reading.base,
                  [&](std::string_view step) { progress.set(std::string(step)); }});
}

}  // namespace

int run_inspect(const Arguments& arguments) {
  protect_inputs(arguments);
  if (arguments.output == "-")
    throw Error(ErrorCode::invalid_argument, "inspect prints its report on standard output. Name a file with -o.");
  // A slip in the path must not cost the process a pause.
  if (!arguments.output.empty()) detail::try_writing(arguments.output, 0);
  const Inspection inspection = inspect_with_progress(arguments);
  if (!arguments.output.empty()) detail::write_atomically(arguments.output, saved_form(inspection, arguments.output));
  print(arguments.json ? to_json(inspection) : to_text(inspection, text_options(), arguments.query.limit));
  print_warnings(inspection.warnings);
  return 0;
}

}  // namespace jeheap::tool
