#include "report/page_data.hpp"

#include "report/page_timeline.hpp"
#include "report/page_views.hpp"
#include "report/table.hpp"

namespace jeheap::detail {
namespace {

constexpr std::size_t most_label_keys = 8;
constexpr std::size_t longest_label = 200;
/// How many labels get a view of their own, where the page cannot add one up.
constexpr std::size_t most_label_views = 16;
/// How many programs get a view of their own. The page adds up the others'.
constexpr std::size_t most_program_views = 8;
/// The samples of more stacks than this would never fit.
constexpr std::size_t most_stacks_to_pack = 400'000;
/// Judging a series for a label reads all of its samples again. This many take a few seconds.
constexpr std::size_t most_samples_to_judge = 4'000'000;

Query by_function(Query query) {
  query.by = GroupBy::function;
  query.cumulative = false;
  query.limit = 0;
  return query;
}

const SeriesData* series_with_dumps(const PageOptions& options) {
  if (options.series == nullptr) return nullptr;
  const SeriesData& series = SeriesAccess::data(*options.series);
  if (!series.history)
    throw Error(ErrorCode::invalid_argument, "the page's series has no samples. Call Series::keep_samples first.");
  return series.processes.empty() ? nullptr : &series;
}

/// The largest profile of a program that shows others beside it need not say that it is alone.
Profile among_others(const Profile& profile) {
  if (find_warning(profile.warning_details(), "one_program_shown") == nullptr) return profile;
  ProfileData data = data_of(profile);
  data.warnings = {};
  for (const Warning& warning : profile.warning_details()) {
    if (!has_code(warning, "one_program_shown")) data.warnings.add(warning, Warnings::no_limit);
  }
  return to_profile(std::move(data));
}

class PageBuilder {
 public:
  PageBuilder(const Profile& profile, const PageOptions& options, std::size_t detail, Warnings& warnings)
      : profile_(profile),
        data_(data_of(profile)),
        options_(options),
        query_(by_function(options.query)),
        series_(series_with_dumps(options)),
        detail_(detail),
        warnings_(warnings) {
    data_.require(query_.metric);
    for (const Metric metric : all_metrics) {
      if (metric == query_.metric || (data_.has(metric) && !(series_ && series_->history->lacking[index_of(metric)])))
        metrics_.push_back(metric);
    }
    if (series_ != nullptr) processes_ = std::make_unique<PageProcesses>(*series_, options.trend, detail);
  }

  Json build() && {
    page_ = {{"title", shortened(options_.title.empty() ? data_.known_name() : options_.title, longest_label)},
             {"notes", notes()},
             {"isDiff", data_.is_diff()},
             {"metric", to_string(query_.metric)},
             {"coversLiveHeap", covers_live_heap(with_metric(Metric::inuse_space))},
             {"hasHistory", has_history()},
             {"start", Json()},
             {"samples", Json()}};
    for (const char* list : {"metrics", "labels", "programs", "processes", "samplings", "views", "timelines"})
      page_[list] = Json::array();
    for (const Metric metric : metrics_) page_["metrics"].push_back(to_string(metric));
    page_["programs"].push_back({{"name", shortened(data_.known_name(), longest_label)}, {"processesLeftOut", 0}});
    if (processes_) processes_->add_to(page_, metrics_, query_, names_);
    if (has_history() && options_.title.empty()) page_["title"] = page_["programs"][0]["name"];
    if (has_history()) warnings_ = series_->warnings;
    page_["warnings"] = page_warnings(warnings_.details());

    add_labels();
    const Subject opening = has_history() ? add_programs() : add_lone_profile();
    if (options_.trend) add_timelines(*options_.trend);
    if (!add_samples()) add_label_views(opening);
    names_.add_to(page_);
    return std::move(page_);
  }

 private:
  /// A profile, and the program, the process and the time that it stands for.
  struct Subject {
    Profile profile;
    Json selection;
  };

  /// Whether the reader can choose among dumps. A diff has only its two sides.
  [[nodiscard]] bool has_history() const { return series_ != nullptr && !data_.is_diff(); }

  [[nodiscard]] Query with_metric(Metric metric) const {
    Query query = query_;
    query.metric = metric;
    return query;
  }

  static Json selection(std::size_t program, std::string_view time) {
    return {{"program", program}, {"process", ""}, {"time", time}};
  }

  [[nodiscard]] Json notes() const {
    std::vector<std::string> lines = options_.notes;
    if (!query_.thread.empty()) lines.push_back("only thread " + query_.thread);
    for (const auto& [key, value] : query_.labels) lines.push_back(fmt::format("only {} {}", key, value));
    // A predicate cannot be put in words, so that is left to the caller's notes.
    if (options_.notes.empty() && (query_.focus || query_.ignore || query_.hide))
      lines.emplace_back("filtered by the names of functions");
    return page_lines(lines);
  }

  static Json facts_of(const ProfileData& data) {
    std::vector<std::string> facts;
    if (data.is_diff()) {
      facts.push_back("before: " + describe_inputs(data.base) + ", " + describe_sampling(data.base));
      facts.push_back("after: " + describe_inputs(data.now) + ", " + describe_sampling(data.now));
      return page_lines(facts);
    }
    facts.push_back(describe_inputs(data.now));
    facts.push_back(describe_sampling(data.now));
    const Metadata& metadata = data.metadata;
    if (!metadata.source.empty()) facts.emplace_back(file_name(metadata.source));
    if (!metadata.host.empty()) facts.push_back("host " + metadata.host);
    for (const auto& [key, value] : metadata.labels) facts.push_back(shortened((key + ": ") += value, longest_label));
    return page_lines(facts);
  }

  void add_labels() {
    LabelChoices own;
    if (!has_history()) own.add(View(data_, query_));
    std::vector<LabelChoices::Key> keys = (has_history() ? series_->history->choices : own).keys();
    page_["labelKeysLeftOut"] = keys.size() - std::min(keys.size(), most_label_keys);
    keys.resize(std::min(keys.size(), most_label_keys));
    for (const LabelChoices::Key& key : keys) {
      const std::size_t count = std::min(key.values.size(), detail_ / 40 + 1);
      Json menu = {{"key", shortened(key.name, longest_label)}, {"leftOut", key.values.size() - count}};
      for (std::size_t i = 0; i < count; ++i) {
        const std::string shown = shortened(key.values[i], longest_label);
        menu["values"].push_back(shown == printable(key.values[i]) ? shown : fmt::format("{} #{}", shown, i + 1));
        label_ranks_.emplace(i, labels_.size());
        labels_.push_back({key.name, key.values[i]});
      }
      if (const auto kept = data_.dump_keys.find(key.name);
          kept != data_.dump_keys.end() && kept->second && data_.now.divisor != 1)
        menu["warning"] = make_warning("share_of_mean", {{"key", key.name}}).message;
      page_["labels"].push_back(std::move(menu));
    }
  }

  /// One for each metric. Without a label, the metric that the page opens on gets the most detail.
  void add_views(const Subject& subject, std::optional<std::size_t> label, std::size_t detail) {
    const ProfileData& data = data_of(subject.profile);
    const Query query = label ? narrowed_to(query_, labels_[*label]) : query_;
    // One program of several may lack the thread, the label or the metric.
    if ((has_history() || label) && LabelSelection(data, query).unknown_name) return;
    PageViews views(subject.profile, query);
    for (const Metric metric : metrics_) {
      if (!data.has(metric)) continue;
      Json view = views.write(metric, label || metric == query_.metric ? detail : detail / 2, names_);
      if (!label && metric == query_.metric && subject.selection == page_["opening"])
        warnings_.add_all(views.warnings, Warnings::no_limit);
      view.update(subject.selection);
      view["label"] = label ? Json(*label) : Json();
      view["facts"] = facts_of(data);
      if (data.latest && !has_history()) view["facts"].insert(view["facts"].begin(), describe_mean_over_time(data));
      page_["views"].push_back(std::move(view));
    }
  }

  /// Returns what the page opens on.
  Subject add_lone_profile() {
    Subject subject{profile_, selection(0, "")};
    page_["opening"] = subject.selection;
    add_views(subject, {}, detail_);
    return subject;
  }

  /// The program that the page's profile is the mean of, if there is one.
  [[nodiscard]] std::optional<std::size_t> program_of_mean() const {
    for (std::size_t i = 0; i < processes_->programs.size(); ++i) {
      const SeriesProgram& program = processes_->programs[i];
      std::uint64_t inputs = 0;
      for (const SeriesProcess* process : program.processes) {
        for (const SeriesDump& dump : process->dumps)
          inputs += series_->history->dumps[dump.in_history].sampling.inputs();
      }
      if (program.file == program_name(data_.program()) && inputs > 1 && data_.now.inputs() == inputs &&
          data_.now.divisor == static_cast<double>(inputs))
        return i;
    }
    return std::nullopt;
  }

  /// Returns what the page opens on.
  Subject add_programs() {
    const std::vector<SeriesProgram>& programs = processes_->programs;
    const auto latest_of = [&](std::size_t i) {
      // A merge would lose the ages.
      const bool is_one = programs[i].processes.size() == 1 && programs[i].processes[0]->latest->profile.inputs() == 1;
      return Subject{is_one ? programs[i].processes[0]->latest->profile : programs[i].latest(query_),
                     selection(i, "latest")};
    };
    std::vector<Subject> subjects;
    subjects.reserve(most_program_views + 2);
    for (std::size_t i = 0; i < std::min(programs.size(), most_program_views); ++i) subjects.push_back(latest_of(i));
    // Separate runs, or a fleet's dumps of one moment, are best described by their mean.
    if (const auto program = program_of_mean()) {
      subjects.insert(options_.trend ? subjects.end() : subjects.begin(),
                      {among_others(profile_), selection(*program, "mean")});
    }
    if (const SeriesProcess* process = programs[0].peak_before_exit()) {
      const WholeDump& peak = *process->largest;
      subjects.insert(subjects.begin(), {peak.profile, processes_->selection_of(*process, *peak.entry)});
      page_["opensOnPeak"] = true;
    }
    page_["opening"] = subjects[0].selection;
    for (const Subject& subject : subjects)
      add_views(subject, {}, &subject == subjects.data() ? detail_ : detail_ / (2 * subjects.size()));
    return subjects[0];
  }

  void add_timeline(Metric metric, std::optional<std::size_t> label, std::size_t detail) {
    const SeriesData narrowed =
        narrowed_series(*series_, metric, label ? std::optional(labels_[*label]) : std::nullopt);
    const auto has_rows = [](const auto& one) {
      return std::ranges::any_of(one.second.dumps, [](const SeriesDump& dump) { return !dump.rows.empty(); });
    };
    if (label && std::ranges::none_of(narrowed.processes, has_rows)) return;
    try {
      const Trend trend = narrowed.trend();
      page_["timelines"].emplace_back(page_timeline(trend, processes_->places_in(narrowed, trend), detail,
                                                    names_))["label"] = label ? Json(*label) : Json();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the page says that it has no verdict for this selection.
      // The label may be only in dumps that a trend leaves out.
    }
  }

  void add_timelines(const Trend& trend) {
    const std::vector<TrendPlace> places =
        processes_ ? processes_->places_in(*series_, trend) : add_processes_of(trend, page_);
    page_["timelines"].emplace_back(page_timeline(trend, places, detail_, names_))["label"] = Json();
    if (series_ == nullptr) return;
    for (const Metric metric : metrics_) {
      if (metric != trend.metric) add_timeline(metric, {}, detail_ / 4);
    }

    // A dump costs about as much to copy and to judge as this many samples.
    constexpr std::size_t samples_per_dump = 50;
    constexpr std::size_t most_timelines = 64;
    std::size_t work = 1;
    for (const SampleHistory::Dump& dump : series_->history->dumps) work += dump.entries.size() + samples_per_dump;
    const std::size_t count =
        std::min({most_timelines, labels_.size() * metrics_.size(), most_samples_to_judge / work});
    std::vector<Metric> metrics = metrics_;
    std::ranges::stable_partition(metrics, [&](Metric metric) { return metric == query_.metric; });
    std::size_t done = 0;
    for (const Metric metric : metrics) {
      for (auto label = label_ranks_.begin(); label != label_ranks_.end() && done < count; ++label, ++done)
        add_timeline(metric, label->second, detail_ / (count + 3));
    }
  }

  /// Returns whether the page can add up the view that it opens on for any label.
  bool add_samples() {
    const bool is_one_heap = !has_history() || series_->history->dumps.size() == 1;
    if (data_.is_diff() || (is_one_heap && (labels_.empty() || data_.stacks.size() > most_stacks_to_pack)))
      return false;
    // The rest is for views of labels, should the samples not fit.
    constexpr std::size_t most_of_the_room = largest_page_data / 100 * 85;
    const std::size_t room = most_of_the_room - std::min(most_of_the_room, embedded(page_).size() + names_.bytes());
    if (has_history()) {
      const std::vector<DumpChain> chains = processes_->chains();
      const PackedSamples packed = pack_samples(*series_->history, chains, metrics_, labels_, room, names_);
      page_["samples"] = packed.tables;
      processes_->add_samples_to(page_, packed);
      // A mean takes every dump, and the other openings only the last ones.
      if (page_["opening"]["time"] == "mean") return packed.dumps.size() == series_->history->dumps.size();
      return packed.dumps.contains(chains.back().dumps.back());
    }
    SampleHistory history;
    View view(data_, query_);
    history.add(view, [](std::string_view, ModuleId) { return RowId{1}; });
    const std::array chains = {DumpChain{{0}}};
    const PackedSamples packed = pack_samples(history, chains, metrics_, labels_, room, names_);
    if (packed.dumps.empty()) return false;
    page_["samples"] = packed.tables;
    page_["samplings"].push_back(page_sampling(data_.now));
    page_["whole"] = {{"at", 0}, {"totals", Json::array()}, {"sampling", 0}, {"samples", packed.dumps.at(0)}};
    return true;
  }

  void add_label_views(const Subject& subject) {
    const std::size_t count = std::min(labels_.size(), most_label_views);
    auto label = label_ranks_.begin();
    for (std::size_t i = 0; i < count; ++i, ++label) add_views(subject, label->second, detail_ / (2 * count));
  }

  const Profile& profile_;
  const ProfileData& data_;
  const PageOptions& options_;
  const Query query_;
  const SeriesData* series_;
  std::size_t detail_;
  Warnings& warnings_;
  std::vector<Metric> metrics_;
  std::unique_ptr<PageProcesses> processes_;
  std::vector<LabelChoice> labels_;  ///< The values of every menu, one menu after another.
  /// Their places there, by their ranks in their menus, so that every key's largest values come first.
  std::multimap<std::size_t, std::size_t> label_ranks_;
  PageNames names_;
  Json page_;
};

}  // namespace

Json page_data(const Profile& profile, const PageOptions& options, std::size_t detail, Warnings& warnings) {
  warnings = {};
  return PageBuilder(profile, options, detail, warnings).build();
}

}  // namespace jeheap::detail
