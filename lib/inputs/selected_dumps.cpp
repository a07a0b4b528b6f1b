#include "inputs/selected_dumps.hpp"

#include <fmt/format.h>

#include <set>

#include "analysis/label_selection.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"

namespace jeheap::detail {
namespace {

/// Counts what is left out, and keeps the first few to show.
struct Omissions {
  static constexpr std::size_t most_examples = 5;

  void add(std::string description) {
    if (++count <= most_examples) first.push_back(std::move(description));
  }
  [[nodiscard]] std::string examples(std::string_view separator) const {
    return fmt::format("{}{}", fmt::join(first, separator), count > first.size() ? " …" : "");
  }

  std::size_t count = 0;
  std::vector<std::string> first;
};

/// Decides which dumps count, and remembers what the others had, to offer that if none does.
class DumpChoice {
 public:
  explicit DumpChoice(const InputOptions& options) : options_(options) {}

  bool accepts(const ProfileData& dump) {
    const std::string name = program_name(dump.program());
    if (!options_.program.empty() && name != options_.program && dump.program() != options_.program) {
      other_programs_.insert(name);
      return false;
    }
    if (!rules_out_dump(options_.query, dump)) return true;
    if (!refusal_) refusal_ = LabelSelection(dump, options_.query).unknown_name;
    for (const LabelText& label : dump_labels(dump)) {
      if (options_.query.labels.contains(label.key) && other_labels_.size() < most_labels)
        other_labels_.insert(label.key + '=' + label.value);
    }
    return false;
  }

  /// Throws `Error` if it has refused any dump.
  void explain_refusals() const {
    if (!other_labels_.empty())
      fail(ErrorCode::invalid_argument, "no input has the labels asked for. Choose from: {}.",
           fmt::join(other_labels_, ", "));
    if (refusal_) throw Error(*refusal_);
    if (other_programs_.empty()) return;
    fail(ErrorCode::invalid_argument, "no input is of the program {}. Choose from: {}.", options_.program,
         fmt::join(other_programs_, ", "));
  }

 private:
  static constexpr std::size_t most_labels = 20;

  const InputOptions& options_;
  std::set<std::string> other_programs_;
  std::set<std::string> other_labels_;
  std::optional<Error> refusal_;
};

}  // namespace

std::vector<Warning> for_each_selected(const InputList& inputs, const InputOptions& options,
                                       const std::function<void(const Profile&)>& use) {
  DumpChoice choice(options);
  std::size_t used = 0;
  const auto offer = [&](const Profile& profile) {
    if (options.on_read) options.on_read(profile);
    if (!choice.accepts(data_of(profile))) return;
    ++used;
    use(profile);
  };

  Omissions unreadable;
  Omissions others;
  BatchOptions batch{.load = options.load, .threads = options.threads, .on_progress = options.on_progress};
  if (options.skip_unreadable) batch.on_unreadable = [&](const Error& error) { unreadable.add(error.what()); };
  batch.on_other_file = [&](const std::filesystem::path& path) { others.add(path.string()); };
  std::vector<std::filesystem::path> paths;
  for (const std::string& input : inputs) {
    try {
      if (const std::optional<Profile> fetched = options.fetch ? options.fetch(input) : std::nullopt)
        offer(*fetched);
      else
        paths.emplace_back(input);
    } catch (const Error& error) {
      if (!options.skip_unreadable) throw;
      unreadable.add(error.what());
    }
  }
  load_each(paths, offer, batch);

  if (used == 0) {
    choice.explain_refusals();
    fail(ErrorCode::io, "no input could be read. {}", unreadable.examples(" "));
  }
  std::vector<Warning> warnings;
  if (unreadable.count > 0)
    warnings.push_back(make_warning(
        "unreadable_inputs", {{"count", unreadable.count}, {"used", used}, {"examples", unreadable.examples(" ")}}));
  if (others.count > 0)
    warnings.push_back(make_warning("other_files", {{"count", others.count}, {"examples", others.examples(", ")}}));
  return warnings;
}

}  // namespace jeheap::detail
