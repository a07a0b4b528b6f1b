#include "inputs.hpp"

#include <fmt/format.h>

#include "archives.hpp"
#include "fetch.hpp"
#include "output_guard.hpp"

namespace jeheap::tool {
namespace {

SymbolizerOptions with_progress(SymbolizerOptions options, Progress& progress) {
  options.on_progress = [&progress](std::string_view /*module*/, std::size_t done, std::size_t total) {
    progress.set(fmt::format("naming frames, {} of {} modules done", done, total));
  };
  return options;
}

}  // namespace

Reading::Reading(const Arguments& arguments)
    : options(arguments.reading), arguments_(arguments), symbolizer_(with_progress(arguments.symbols, progress_)) {
  protect_inputs(arguments);
  options.query = arguments.query;
  options.unpack = unpack_archive;
  options.symbolize = [this](const Profile& profile, const std::vector<std::filesystem::path>& binaries) {
    return arguments_.no_symbolize ? profile : symbolizer_.symbolize(profile, binaries);
  };
  options.fetch = [this](const std::string& input) -> std::optional<Profile> {
    if (is_process(input)) {
      progress_.set("reading " + input);
      return load_process(input, process_options(arguments_));
    }
    if (!is_url(input)) return std::nullopt;
    progress_.set("fetching " + public_url(input));
    return parse(fetch(input, options.load.max_bytes), public_url(input), options.load);
  };
  options.on_read = [this](const Profile& profile) {
    refuse_to_overwrite(profile.metadata().source, arguments_.output);
  };
  options.on_progress = [this](std::size_t done, std::size_t total) {
    progress_.set(fmt::format("read {} of {} files", done, total));
  };
}

AllocationLog Reading::log(bool keep_objects) {
  refuse_to_replace_evidence(arguments_.output, true);
  return load_log(arguments_.inputs[0],
                  {.load = options.load,
                   .maps_from = arguments_.maps_from,
                   .symbolize = [this](const Profile& stacks) { return options.symbolize(stacks, {}); },
                   .keep_objects = keep_objects});
}

}  // namespace jeheap::tool
