#include "process/heap_reading.hpp"

#include <cmath>
#include <thread>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"
#include "model/label_marks.hpp"
#include "process/sample_ages.hpp"
#include "runtime/setup_problems.hpp"

namespace jeheap::detail {
namespace {

using namespace std::chrono_literals;

// What a pause costs, somewhat above what `tools/dev bench process` measures.
constexpr Seconds pause_for_stack = 3us;
constexpr Seconds pause_for_sample = 1us;

/// One jemalloc that is profiling, and what has been read of it.
struct ProfiledHeap {
  const TargetHeap* heap;
  SampleAges samples;
  ProfilerTables tables = {};
  std::uint64_t interval = 0;
};

// The rate is found by reading jemalloc's code, so it is checked against the weight that a lone sample has.
bool fits_weights(const ProfilerTables& tables, std::uint64_t interval) {
  constexpr std::uint64_t largest_exact_class = 32 * 1024;
  return std::ranges::all_of(tables.sites, [&](const ProfilerTables::Site& site) {
    const SampleCounters& live = site.live;
    if (live.objects != 1 || live.weighted_bytes == 0 || live.bytes > largest_exact_class) return true;
    const double weight = unsample(1, static_cast<double>(live.bytes), static_cast<double>(interval)).bytes.value;
    return std::abs(weight - static_cast<double>(live.weighted_bytes)) <= 1 + weight / 1000;
  });
}

class HeapReading {
 public:
  HeapReading(OpenedProcess& process, const ProcessOptions& options)
      : process_(process), target_(*process.target), options_(options), wants_ages_(options.ages) {
    for (const TargetHeap& heap : process.heaps) {
      if (heap.is_profiling) heaps_.push_back({&heap, SampleAges(heap)});
    }
    if (heaps_.empty()) refuse_unprofiled(process.heaps.front());
  }

  ProcessDump read() && {
    survey_extents();
    plan_pause();
    read_until_consistent();
    const std::optional<TargetClock> clock = target_.clock();
    ProcessTrailer trailer(process_);
    dump_.source = target_.name;
    dump_.view = trailer.view;
    dump_.process = trailer.description;
    dump_.interval = heaps_[0].interval;
    add_sites(trailer);
    add_settings();
    add_memory();
    if (wants_ages_) add_ages(clock, trailer);
    note_ages(ages_, dump_.process.notes);
    return std::move(dump_);
  }

 private:
  [[noreturn]] void refuse_unprofiled(const TargetHeap& heap) const {
    if (heap.controls.variable("opt.prof") != 0 && !heap.flag("opt.prof")) {
      fail(ErrorCode::malformed, "{}: the settings of its {} cannot be read. {}", target_.name, heap.description(),
           remedy());
    }
    const ErrorCode code =
        heap.controls.variable("opt.prof") != 0 ? ErrorCode::profiling_off : ErrorCode::built_without_profiling;
    fail(code, "{}: {} `jeheap inspect` needs no profiling, and says what holds the memory.{}", target_.name,
         explain_setup(code, heap.prefix), describe_resident_set(target_));
  }

  [[nodiscard]] std::string remedy() const {
    if (!target_.damage.empty()) return fmt::format("That may be because {}. Copy it again.", target_.damage);
    return "Its heap is damaged, or its layout is not that of jemalloc 5.2.1, 5.3.0 or 5.3.1. Have it write a dump "
           "itself.";
  }

  void warn(Warning warning) { dump_.process.notes.warnings.push_back(std::move(warning)); }

  void leave_ages_out(std::string_view cause) {
    if (std::exchange(wants_ages_, false)) ages_ = {.problem = make_warning("ages_left_out", {{"cause", cause}})};
  }

  // The process runs meanwhile. The totals need no more than that, as jemalloc's own are not of one instant either.
  void survey_extents() {
    for (const TargetHeap& heap : process_.heaps) {
      const auto profiled = std::ranges::find(heaps_, &heap, &ProfiledHeap::heap);
      const ExtentTotals totals = heap.extent_map == 0 || heap.class_sizes.empty()
                                      ? ExtentTotals()
                                      : walk_extents(target_, heap, [&](const Extent& extent) {
                                          if (profiled != heaps_.end() && wants_ages_)
                                            profiled->samples.consider(extent);
                                        });

      // A process that churns changes many extents during the walk, but a wrong layout fits none.
      if (totals.extents == 0 || (target_.pid ? totals.faults > totals.extents : !totals.is_sound(16))) {
        memory_.reset();
        leave_ages_out("jemalloc's map of its objects cannot be read. So are the parts of RSS.");
      }
      if (memory_)
        memory_ = MemoryUse{memory_->allocated + totals.use.allocated, memory_->active + totals.use.active,
                            memory_->resident + totals.use.resident};
    }
  }

  void plan_pause() {
    if (!target_.pid) return;
    Seconds for_tables = {};
    Seconds for_ages = {};
    for (const ProfiledHeap& one : heaps_) {
      for_tables += static_cast<double>(count_stacks(target_, *one.heap)) * pause_for_stack;
      for_ages += static_cast<double>(one.samples.candidate_count()) * pause_for_sample;
    }
    const auto too_long = [&](Seconds pause) {
      return fmt::format("would stop it for about {:.0f} ms. Raise {} to allow that.", std::ceil(pause / 1ms),
                         option("ProcessOptions::max_pause"));
    };
    if (for_tables > options_.max_pause)
      fail(ErrorCode::too_large, "{}: reading its stacks {}", target_.name, too_long(for_tables));
    if (for_tables + for_ages > options_.max_pause) leave_ages_out("reading them " + too_long(for_tables + for_ages));
  }

  void read_in_pause(const std::vector<TargetThread>& threads, const std::vector<std::uint64_t>& rates) {
    thread_count_ = threads.size();
    faulty_ = nullptr;
    for (std::size_t i = 0; i < heaps_.size(); ++i) {
      constexpr std::uint64_t most_bits = 63;
      const std::string bits = target_.bytes_at(rates[i], word_size);
      ProfilerTables& tables = heaps_[i].tables = read_profiler_tables(target_, *heaps_[i].heap);
      heaps_[i].interval = std::uint64_t{1} << std::min(field_at(bits, 0), most_bits);
      if (heaps_[i].heap->stack_tables.empty()) tables.fault = "the profiler's table of stacks was not found";
      if (bits.size() < word_size || field_at(bits, 0) > most_bits || !fits_weights(tables, heaps_[i].interval)) {
        tables.fault = "the sampling rate does not fit the samples";
        tables.sites.clear();
      }
      if (!tables.fault.empty()) faulty_ = &heaps_[i];
    }
    if (!wants_ages_ || (faulty_ != nullptr && target_.pid)) return;
    const std::vector<std::uint64_t> cached =
        cached_objects(target_, find_thread_caches(target_, threads, thread_local_bytes(process_.modules)));
    for (ProfiledHeap& one : heaps_) one.samples.read_again(target_, cached);
  }

  // A thread that was stopped halfway through a change needs only a moment to finish it.
  void read_until_consistent() {
    constexpr int most_tries = 30;
    const auto rates =
        transformed(heaps_, [](const ProfiledHeap& one) { return one.heap->controls.variable("prof.lg_sample"); });
    Seconds paused = {};
    for (int tries = 1;; ++tries) {
      const Seconds last =
          target_.hold_still(options_.max_pause - paused, [&](const auto& threads) { read_in_pause(threads, rates); });
      paused += last;
      dump_.paused_seconds = paused.count();
      if (faulty_ == nullptr || (!target_.pid && !faulty_->tables.sites.empty())) return;
      if (!target_.pid || tries == most_tries || paused + last > options_.max_pause) {
        fail(ErrorCode::malformed, "{}: in its {}, {}. {}", target_.name, faulty_->heap->description(),
             faulty_->tables.fault,
             !target_.pid || tries == most_tries
                 ? remedy()
                 : fmt::format("There was no time to read it again. Raise {}.", option("ProcessOptions::max_pause")));
      }
      std::this_thread::sleep_for(std::max<Seconds>(tries * 1ms, last));
    }
  }

  void add_sites(const ProcessTrailer& trailer) {
    // Each jemalloc numbers its threads from 0.
    constexpr std::uint64_t threads_of_heap = 1'000'000;
    std::set<std::uint32_t> label_sets;
    for (const TargetHeap& heap : process_.heaps) {
      const auto found = std::ranges::find(heaps_, &heap, &ProfiledHeap::heap);
      if (found == heaps_.end() || found->interval != dump_.interval) {
        warn(make_warning("other_heap",
                          {{"heap", heap.description()},
                           {"cause", found == heaps_.end() ? "it has no prof:true" : "it samples at another rate"}}));
        continue;
      }
      ProfilerTables& tables = found->tables;
      const std::uint64_t first = threads_of_heap * static_cast<std::uint64_t>(found - heaps_.begin());
      for (ProfilerTables::Site& site : tables.sites) site.thread += first;
      for (auto& [number, thread] : std::exchange(tables.threads, {}))
        tables.threads[first + number] = std::move(thread);
      dump_.add(tables, heap.dumps_weights(), [&](std::vector<std::uint64_t>& stack) {
        trailer.mend(stack);
        label_sets.insert(label_set_of(stack));
      });
      if (heap.large_padding && dump_.has_rounded_sizes()) warn(make_warning("sizes_rounded_up"));
    }
    process_.describe_labels(label_sets, dump_.process.notes);
    if (dump_.has_mixed_sizes()) warn(make_warning("sizes_averaged"));
    if (faulty_ != nullptr || !target_.damage.empty()) {
      warn(make_warning("heap_damaged",
                        {{"file", target_.name},
                         {"cause", faulty_ != nullptr && target_.damage.empty() ? std::string(faulty_->tables.fault)
                                                                                : target_.damage}}));
    }
  }

  void add_settings() {
    const TargetHeap& heap = *heaps_[0].heap;
    DumpFacts& facts = dump_.process.notes.facts;
    facts.sampling_began_late = heap.flag("opt.prof_active") == false;
    facts.sampling_was_reset = heaps_[0].tables.was_reset;
    if (!heap.switch_state("prof.active").value_or(!facts.sampling_began_late || !dump_.empty()) ||
        (heap.switch_state("prof.thread_active_init") == false && dump_.empty())) {
      // With no samples, the profile would read as "no leaks".
      const std::string inactive = explain_setup(ErrorCode::sampling_inactive, heap.prefix);
      if (dump_.empty())
        fail(ErrorCode::sampling_inactive, "{}: {}{}", target_.name, inactive, describe_resident_set(target_));
      warn(make_warning("sampling_inactive", {{"cause", inactive}}));
    }
    if (std::ranges::none_of(process_.heaps, [](const TargetHeap& one) { return one.prefix.empty(); }))
      warn(make_warning("prefixed_allocator", {{"cause", explain_prefix(heap.prefix)}}));
  }

  void add_memory() {
    std::optional<MemoryUse>& noted = dump_.process.notes.metadata.memory;
    if (memory_) memory_->rss = noted ? noted->rss : bytes_written_to();
    if (memory_ && !noted) warn(make_warning("rss_of_core"));
    noted = memory_;
  }

  // Of a large core only some pages are looked at. An odd step does not keep time with objects of any usual size.
  [[nodiscard]] std::uint64_t bytes_written_to() const {
    constexpr std::uint64_t most_pages = 20'000;
    const std::uint64_t step = smallest_page * (target_.most_bytes / smallest_page / most_pages | 1U);
    std::uint64_t sum = 0;
    for (const Range& part : target_.used_parts({0, ~std::uint64_t{0}})) {
      for (std::uint64_t at = (part.start + step - 1) / step * step; at < part.end; at += step)
        sum += target_.bytes_at(at, smallest_page).find_first_not_of('\0') != std::string::npos ? step : 0;
    }
    return sum;
  }

  void add_ages(std::optional<TargetClock> clock, const ProcessTrailer& trailer) {
    const DumpFacts& facts = dump_.process.notes.facts;
    Range births = heaps_[0].samples.births(heaps_[0].tables);
    for (const ProfiledHeap& one : std::span(heaps_).subspan(1)) {
      const Range more = one.samples.births(one.tables);
      births = {std::min(births.start, more.start), std::max(births.end, more.end)};
    }
    const Range times = choose_age_span(clock, births, facts.sampling_began_late || facts.sampling_was_reset, ages_);
    for (const ProfiledHeap& one : heaps_)
      one.samples.add_to(ages_, one.tables, static_cast<double>(one.interval), thread_count_, times);
    if (ages_.problem) ages_ = {.problem = ages_.problem};
    for (MeasuredAges::Site& site : ages_.sites) trailer.mend(site.stack);
  }

  OpenedProcess& process_;
  Target& target_;
  const ProcessOptions& options_;
  bool wants_ages_;
  std::vector<ProfiledHeap> heaps_;
  const ProfiledHeap* faulty_ = nullptr;
  std::size_t thread_count_ = 0;
  std::optional<MemoryUse> memory_ = MemoryUse();

  MeasuredAges ages_;
  ProcessDump dump_;
};

}  // namespace

ProcessDump read_process_heap(OpenedProcess& process, const ProcessOptions& options) {
  return HeapReading(process, options).read();
}

ProcessDump read_process_heap(const std::string& input, const ProcessOptions& options) {
  OpenedProcess process(input, options);
  return read_process_heap(process, options);
}

}  // namespace jeheap::detail
