#include "inputs/selected_dumps.hpp"

#include <fmt/ranges.h>

#include "analysis/label_selection.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"

namespace jeheap::detail {
namespace {

constexpr std::size_t most_examples = 5;
constexpr std::size_t most_choices = 20;

/// All that a mean or a series needs of a dump that counts as zero.
Profile without_samples(const ProfileData& dump) {
  ProfileData empty;
  std::tie(empty.modules, empty.metrics, empty.now, empty.base, empty.layout, empty.metadata, empty.warnings) =
      std::tie(dump.modules, dump.metrics, dump.now, dump.base, dump.layout, dump.metadata, dump.warnings);
  empty.facts = dump.facts;
  empty.now.columns = empty.base.columns = {};
  return to_profile(std::move(empty));
}

}  // namespace

void DumpSelection::Omissions::add(std::string description) {
  if (++count <= most_examples) first.push_back(std::move(description));
}

std::string DumpSelection::Omissions::examples(std::string_view separator) const {
  return fmt::format("{}{}", fmt::join(first, separator), count > first.size() ? " …" : "");
}

void DumpSelection::pass_over(const Profile& profile, Batch& batch) const {
  if (batch.pass_over) batch.pass_over(profile);
  for (const auto& [pid, process] : data_of(profile).facts.unprofiled) {
    const std::pair<const std::string, std::string> label(process_key, std::to_string(pid));
    if (process.name == options_.program || std::ranges::count(options_.query.labels, label) != 0)
      batch.why_absent =
          make_warning("process_not_profiled", {{"name", process.name}, {"pid", pid}, {"cause", process.cause}});
  }
}

void DumpSelection::offer(const Profile& profile, Batch& batch) {
  if (options_.on_read) options_.on_read(profile);
  const ProfileData& dump = data_of(profile);
  const Query& query = options_.query;
  if (const std::string name = program_name(dump.program()); !options_.program.empty() && name != options_.program &&
                                                             dump.program() != options_.program &&
                                                             dump.known_name() != options_.program) {
    pass_over(profile, batch);
    return void(batch.other_programs.insert(program_name(dump.known_name())));
  }

  for (const auto& [key, value] : query.labels) {
    if (is_of_whole_dumps(dump, key)) keys_of_whole_dumps_.insert(key);
  }
  const std::optional<Error> unknown =
      filters_by_label(query) ? LabelSelection(dump, query).unknown_name : std::nullopt;
  if (!unknown_name_) unknown_name_ = unknown;
  if (rules_out_dump(query, dump)) {
    pass_over(profile, batch);
    for (const LabelText& label : dump_labels(dump)) {
      if (query.labels.contains(label.key) && batch.other_labels.size() < most_choices)
        batch.other_labels.insert(label.key + '=' + label.value);
    }
    return;
  }
  if (unknown && !query.labels.empty()) return batch.waiting.push_back(without_samples(dump));
  any_match_ = any_match_ || !unknown;
  ++batch.used;
  batch.use(profile);
}

void DumpSelection::read(const InputList& inputs, Use use, Use pass_over) {
  if (inputs.empty()) fail(ErrorCode::invalid_argument, "there is no input. Name at least one.");
  Batch& batch =
      batches_.emplace_back(Batch{inputs.size() == 1 ? inputs[0] : "the inputs", std::move(use), std::move(pass_over)});
  BatchOptions reading{.load = options_.load,
                       .threads = options_.threads,
                       .on_progress = options_.on_progress,
                       .unpack = options_.unpack};
  if (options_.skip_unreadable) reading.on_unreadable = [&](const Error& error) { batch.unreadable.add(error.what()); };
  reading.on_other_file = [&](const std::filesystem::path& path) { batch.other_files.add(path.string()); };
  reading.on_warning = [&](const Warning& warning) { batch.warnings.add(warning); };
  std::vector<std::filesystem::path> paths;
  for (const std::string& input : inputs) {
    try {
      if (const std::optional<Profile> fetched = options_.fetch ? options_.fetch(input) : std::nullopt)
        offer(*fetched, batch);
      else
        paths.emplace_back(input);
    } catch (const Error& error) {
      if (!options_.skip_unreadable) throw;
      batch.unreadable.add(error.what());
    }
  }
  load_each(paths, [&](const Profile& profile) { offer(profile, batch); }, reading);
}

void DumpSelection::fail_empty(const Batch& batch) const {
  if (batch.why_absent)
    fail(ErrorCode::invalid_argument, "{}: no dump is of what was chosen. {}", batch.name, batch.why_absent->message);
  if (!batch.other_labels.empty())
    fail(ErrorCode::invalid_argument, "{}: no dump has the labels asked for. Choose from: {}.", batch.name,
         fmt::join(batch.other_labels, ", "));
  if (!batch.other_programs.empty())
    fail(ErrorCode::invalid_argument, "no input is of the program {}. Choose from: {}.", options_.program,
         fmt::join(batch.other_programs, ", "));
  if (batch.unreadable.count != 0) fail(ErrorCode::io, "no input could be read. {}", batch.unreadable.examples(" "));
  if (unknown_name_) throw Error(*unknown_name_);
  fail(ErrorCode::invalid_argument, "{}: no dump has the labels asked for. Group by a label to see its values.",
       batch.name);
}

std::vector<std::vector<Warning>> DumpSelection::finish() {
  std::vector<std::vector<Warning>> all;
  for (Batch& batch : batches_) {
    std::vector<Warning>& warnings = all.emplace_back(batch.warnings.details());
    Omissions unlabelled;
    for (const Profile& dump : batch.waiting) {
      const auto has_key = [&](const std::string& key) { return is_of_whole_dumps(data_of(dump), key); };
      if (!std::ranges::all_of(keys_of_whole_dumps_, has_key)) {
        unlabelled.add(dump.metadata().source);
        continue;
      }
      ++batch.used;
      batch.use(dump);
    }
    if (batch.used == 0) fail_empty(batch);
    if (unlabelled.count > 0)
      warnings.push_back(
          make_warning("inputs_without_label", {{"count", unlabelled.count}, {"file", unlabelled.first[0]}}));
    if (const Omissions& skipped = batch.unreadable; skipped.count > 0)
      warnings.push_back(make_warning(
          "unreadable_inputs", {{"count", skipped.count}, {"used", batch.used}, {"examples", skipped.examples(" ")}}));
    if (const Omissions& others = batch.other_files; others.count > 0)
      warnings.push_back(make_warning("other_files", {{"count", others.count}, {"examples", others.examples(", ")}}));
  }
  if (!any_match_ && unknown_name_) throw Error(*unknown_name_);
  return all;
}

}  // namespace jeheap::detail
