#include "inputs.hpp"

#include <fmt/format.h>

#include "base/fail.hpp"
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

}  // namespace

Inputs::Inputs(const Arguments& arguments)
    : arguments_(arguments), symbolizer_(with_progress(arguments.symbols, progress_)) {}

std::vector<std::string> Inputs::for_each(const std::vector<std::string>& inputs,
                                          const std::function<void(const Profile&)>& use) {
  std::size_t used = 0;
  const auto checked_use = [&](const Profile& profile) {
    if (std::error_code absent;
        !arguments_.output.empty() && fs::equivalent(profile.metadata().source, arguments_.output, absent)) {
      detail::fail(ErrorCode::invalid_argument,
                   "{}: the output would overwrite an input. Choose another name or directory.", arguments_.output);
    }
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

Merger Inputs::merged(const std::vector<std::string>& inputs, Series* series) {
  Merger merger;
  const auto add = [&](const Profile& profile) {
    merger.add(profile);
    if (series != nullptr) series->add(named(profile));
  };
  for (const std::string& warning : for_each(inputs, add)) merger.warn(warning);
  return merger;
}

Profile Inputs::named(const Profile& profile, const std::vector<fs::path>& binaries) {
  return arguments_.no_symbolize ? profile : symbolizer_.symbolize(profile, binaries);
}

Profile Inputs::subject(Series* series) {
  if (arguments_.base.empty()) return named(mean(arguments_.inputs, series));
  // Both are read before either is named, and in order, since a URL gives the heap as it is at that moment.
  const Profile before = mean({arguments_.base}, nullptr);
  const Profile after = named(mean(arguments_.inputs, series));
  return diff(named(before, arguments_.base_binaries), after, {.normalize = arguments_.normalize});
}

Profile Inputs::mean(const std::vector<std::string>& inputs, Series* series) {
  // A lone input is shown as it is, even if it is a saved sum.
  std::error_code unknown;
  if (inputs.size() > 1 || fs::is_directory(inputs[0], unknown)) return merged(inputs, series).mean();
  std::vector<Profile> only;
  for_each(inputs, [&](const Profile& profile) { only.push_back(profile); });
  return only.at(0);
}

}  // namespace jeheap::tool
