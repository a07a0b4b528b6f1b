#include "formats/heap_reader.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "formats/heap_records.hpp"
#include "formats/limits.hpp"
#include "formats/lines.hpp"
#include "formats/stack_profile.hpp"
#include "formats/symbol_section.hpp"
#include "formats/text_pieces.hpp"
#include "formats/text_repair.hpp"
#include "model/sampling.hpp"

namespace jeheap::detail {
namespace {

constexpr std::string_view damage_remedy = "The file is damaged; take the dump again.";

bool is_maps_heading(std::string_view line) {
  return line.starts_with("MAPPED_LIBRARIES:") || line.starts_with("--- Memory map:");
}

bool is_thread_line(std::string_view line) {
  return line.size() > 1 && line[0] == 't' && (line[1] == '*' || is_digit(line[1]));
}

struct ParsedDump {
  ProfileData data;
  std::size_t flaws = 0;  ///< How many of its lines, after the header, had to be passed over.
};

class HeapReader {
 public:
  /// With `pieces`, the text is the first of them, and any flaw is an error.
  HeapReader(std::string_view text, const Metadata& origin, bool allow_truncated, TextPieces* pieces = nullptr)
      : lines_(text, origin.source), allow_truncated_(allow_truncated), pieces_(pieces) {
    data_.metadata = origin;
  }

  ParsedDump read() && {
    find_header();
    has_symbols_ = lines_.line().starts_with("--- symbol");
    if (has_symbols_) symbols_.read(lines_);
    if (lines_.line().starts_with("heap profile:")) {
      read_single_line_records();
    } else {
      read_threaded_records();
    }
    if (pieces_ != nullptr) join_last_pieces();
    const Lines end_of_stacks = lines_;
    read_trailer();
    check_totals(end_of_stacks);
    return {assemble(), foreign_lines_ + stray_trailer_lines_ + (was_cut_ ? 1 : 0)};
  }

 private:
  void find_header() {
    Lines first = lines_;
    while (lines_.next()) {
      if (find_dump_start(lines_.line()) == 0) return;
    }
    if (!first.next())
      first.fail_here(ErrorCode::not_a_profile, "the file is empty. Take the dump again, with room on the disk.");
    if (contains(first.line(), "jemalloc statistics")) {
      first.fail_here(ErrorCode::not_a_profile,
                      "this is jemalloc's statistics report, not a heap dump. To get a dump, run the program with "
                      "MALLOC_CONF=prof:true,prof_final:true.");
    }
    first.fail_here(ErrorCode::not_a_profile,
                    "not a heap dump or a pprof file: it starts with \"{}\". A dump starts with \"heap_v2/\" "
                    "or \"heap profile:\".",
                    first.excerpt());
  }

  void cut(const Lines& where, std::string_view how) {
    if (!allow_truncated_) {
      where.fail_here(ErrorCode::truncated, "the dump is truncated: {}. {}", how, truncation_remedy());
    }
    if (!std::exchange(was_cut_, true)) {
      data_.warnings.add("truncated", {{"file", where.name()}, {"line", where.number()}, {"cause", how}});
    }
  }

  // Returns whether the line is good. A bad last line is a cut; any other is damage.
  bool accept(Scan scan) {
    if (scan == Scan::ok) return true;
    if (scan == Scan::overflow) {
      lines_.fail_here(ErrorCode::malformed, "a number overflows 64 bits in \"{}\". {}", lines_.excerpt(),
                       damage_remedy);
    }
    if (!lines_.is_last()) {
      lines_.fail_here(ErrorCode::malformed, "cannot read \"{}\". {}", lines_.excerpt(), damage_remedy);
    }
    cut(lines_, "it ends inside a line");
    return false;
  }

  // Moves to the next line of the records. A second header would otherwise add its stacks to the first's.
  bool next_record() {
    if (!lines_.next() && !start_next_piece()) return false;
    if (lines_.line()[0] == '@' || lines_.line()[0] == 't') return true;
    if (is_maps_heading(lines_.line()) || lines_.line().starts_with(notes_heading)) return false;
    if (lines_.line()[0] == 'h' || lines_.line()[0] == '-') refuse_second_dump();
    return true;
  }

  bool start_next_piece() {
    for (std::string_view piece; pieces_ != nullptr && !(piece = pieces_->next()).empty();) {
      recorder_.forget_text();
      lines_ = Lines(piece, lines_.name());
      if (lines_.next()) return true;
    }
    return false;
  }

  // A line that needs those around it may have lost them with the piece before.
  void require_whole_text() const {
    if (pieces_ != nullptr) lines_.fail_here(ErrorCode::malformed, "this line cannot be read in pieces.");
  }

  void join_last_pieces() {
    ((trailer_ = lines_.line()) += '\n') += lines_.rest();
    for (std::string_view piece; !(piece = pieces_->next()).empty();) trailer_ += piece;
    lines_ = Lines(trailer_, lines_.name());
    lines_.next();
  }

  void refuse_second_dump() const {
    if (find_dump_start(lines_.line()) == std::string_view::npos) return;
    lines_.fail_here(ErrorCode::malformed, "a second dump starts here. Put each dump in a file of its own.");
  }

  void skip_foreign_line() {
    const std::string_view line = lines_.line();
    if (line.starts_with("<jemalloc>") || line.starts_with('#')) return;
    require_whole_text();
    if (lines_.is_last() && (line == "t" || std::string_view("MAPPED_LIBRARIES").starts_with(line))) return;
    if (foreign_lines_++ == 0) first_foreign_ = lines_;
  }

  void start_records(double interval) {
    recorder_.set_interval(interval);
    live_ = allocated_ = Completeness(interval);
    data_.now.interval = std::max(interval, 1.0);
  }

  void finish_stack(const Counts& total) {
    recorder_.finish(total);
    live_.add(total.live);
    allocated_.add(total.allocated);
  }

  // From what follows the header's `@`. 0 means that the counts are not samples.
  [[nodiscard]] double interval_of(std::string_view kind, std::string_view period) const {
    if (kind == "heapprofile" || kind.starts_with("growth") || kind.starts_with("fragmentation")) return 0;
    const bool is_recent = kind == "heap_v2" || kind == "heapz_v2";
    if (is_recent && period == "0") {
      lines_.fail_here(ErrorCode::sampling_inactive,
                       "sampling was off, so the profile is empty whatever the heap held. Start the program with "
                       "TCMALLOC_SAMPLE_PARAMETER=524288.");
    }
    // The first tcmalloc gave no period, and its samples can be told only by their equal pairs of counts.
    constexpr std::uint64_t first_period = 128 * 1024;
    if (kind.empty() && !lines_.is_last()) return header_.live.bytes == header_.allocated.bytes ? first_period : 0;
    const double interval = to_interval(to_number(period).value_or(0));
    if (interval != 0 && is_recent) return interval;
    if (interval != 0 && (kind == "heap" || kind == "heapz"))
      return interval / 2;  // Go and early tcmalloc print twice it.
    if ((is_recent || kind == "heap" || kind == "heapz") && period.empty() && !lines_.is_last()) return first_period;
    lines_.fail_here(
        lines_.is_last() ? ErrorCode::truncated : ErrorCode::unsupported,
        "the header does not say how the heap was sampled. It should end in \"@ heap_v2/N\" or \"@ heapprofile\".");
  }

  void read_single_line_records() {
    std::string_view rest = lines_.line().substr(std::string_view("heap profile:").size());
    const bool whole_header = accept(scan_counts(rest, header_));
    take_until(rest, '@');
    const std::string_view kind = trim(take_until(rest, '/'));
    start_records(whole_header ? interval_of(kind, trim(rest)) : 0);
    // These two have the form of a live heap, but count what made the heap grow, or what keeps pages in use.
    const bool is_live_heap = !kind.starts_with("growth") && !kind.starts_with("fragmentation");
    if (!is_live_heap) data_.warnings.add("not_a_live_heap", {{"file", lines_.name()}, {"kind", kind}});
    counts_allocations_only_ = !is_live_heap;
    while (next_record()) {
      rest = lines_.line();
      if (rest.starts_with("0x")) {  // the outer frames of a wrapped line, read below
        require_whole_text();
        continue;
      }
      // With HEAP_PROFILE_MMAP, unmapping a region in pieces takes more off its count than mapping it added.
      if (rest.starts_with('-') && rest.size() > 1 && is_digit(rest[1])) rest.remove_prefix(1);
      if (!is_digit(rest[0]) || !to_number(trim(rest.substr(0, rest.find(':'))))) {
        skip_foreign_line();
        continue;
      }
      Counts counts;
      Scan scan = scan_counts(rest, counts);
      rest = trim_left(rest);
      if (scan == Scan::ok) scan = consume(rest, "@") ? recorder_.add_addresses(rest) : Scan::malformed;
      for (Lines ahead = lines_; scan == Scan::ok && ahead.next() && ahead.line().starts_with("0x");) {
        scan = recorder_.add_addresses(ahead.line());
      }
      if (accept(scan)) finish_stack(counts);
    }
  }

  void read_threaded_records() {
    std::string_view rest = lines_.line();
    if (rest.empty())
      lines_.fail_here(ErrorCode::truncated, "the dump is truncated: it has symbols but no heap. Take it again.");
    const double interval = consume(rest, "heap_v2/") ? to_interval(to_number(rest).value_or(0)) : 0;
    if (interval == 0) {
      lines_.fail_here(ErrorCode::malformed, "\"{}\" gives no sampling interval. {}", lines_.excerpt(), damage_remedy);
    }
    start_records(interval);
    while (next_record()) {
      rest = lines_.line();
      if (rest[0] == '@') {
        open_stack();
        accept(recorder_.add_addresses(rest.substr(1)));
      } else if (is_thread_line(rest)) {
        read_thread_line(rest.substr(1));
      } else if (state_ == State::addresses && rest.starts_with("0x")) {
        accept(recorder_.add_addresses(rest));
      } else {
        skip_foreign_line();
      }
    }
    if (state_ == State::threads) finish_stack(total_);
    if (state_ == State::threads || state_ == State::header) return;
    if (!lines_.line().empty())
      lines_.fail_here(ErrorCode::malformed, "a \"t*:\" line is missing before this. {}", damage_remedy);
    cut(lines_, state_ == State::start ? "it ends after its first line" : "its last stack has no counts");
  }

  void open_stack() {
    if (state_ == State::start || state_ == State::addresses) {
      lines_.fail_here(ErrorCode::malformed, "a \"t*:\" line is missing before this stack. {}", damage_remedy);
    }
    if (state_ == State::threads) finish_stack(total_);
    state_ = State::addresses;
  }

  void read_thread_line(std::string_view rest) {
    const std::string_view who = take_until(rest, ':');
    const bool is_total = who.size() == 1 && who[0] == '*';
    const auto number = is_total ? std::nullopt : to_number(who);
    Counts counts;
    if (!accept(number || is_total ? scan_counts(rest, counts) : Scan::malformed)) return;
    const bool wants_total = state_ == State::start || state_ == State::addresses;
    if (wants_total == number.has_value()) {
      lines_.fail_here(ErrorCode::malformed, "a line is missing before \"{}\". {}", lines_.excerpt(), damage_remedy);
    }
    if (!number) {
      (state_ == State::start ? header_ : total_) = counts;
      state_ = state_ == State::start ? State::header : State::threads;
      return;
    }
    const auto [entry, added] = threads_.try_emplace(*number);
    if (added) entry.value() = builder_.thread(*number, state_ == State::header ? trim(rest) : "");
    if (state_ == State::threads) recorder_.add_thread(entry->second, counts);
  }

  void read_trailer() {
    has_maps_heading_ = is_maps_heading(lines_.line());
    for (bool more = !lines_.line().empty(); more; more = lines_.next()) {
      if (lines_.line().starts_with(notes_heading)) {
        if (!read_notes(lines_, notes_, stray_trailer_lines_))
          data_.warnings.add("notes_truncated", {{"file", lines_.name()}});
      } else if (!is_maps_heading(lines_.line()) && !map_.add_line(lines_.line())) {
        refuse_second_dump();
        ++stray_trailer_lines_;
      }
    }
  }

  void check_totals(const Lines& end_of_stacks) {
    if (was_cut_ || notes_.averaged) return;
    const bool whole = live_.matches(header_.live) && allocated_.matches(header_.allocated);
    if (!whole && !has_maps_heading_) {
      cut(end_of_stacks, "it has no memory map, and its stacks do not add up to the total in its header");
    } else if (!whole && foreign_lines_ > 0) {
      first_foreign_.fail_here(ErrorCode::malformed,
                               "cannot read \"{}\", and without it the stacks do not add up to the header. {}",
                               first_foreign_.excerpt(), damage_remedy);
    } else if (live_.falls_short_of(header_.live)) {
      data_.warnings.add("lines_lost", {{"file", lines_.name()}});
    }
    if (foreign_lines_ > 0) {
      data_.warnings.add("lines_skipped", {{"file", lines_.name()},
                                           {"count", foreign_lines_},
                                           {"line", first_foreign_.number()},
                                           {"text", first_foreign_.excerpt()}});
    }
  }

  void warn_of_gaps() {
    const std::string_view name = lines_.name();
    const auto is_lost = [](const Location& location) {
      return location.module == ModuleId{} && location.chain == ChainId{};
    };
    if (map_.empty() && !was_cut_) {
      data_.warnings.add("no_memory_map", {{"file", name}});
    } else if (!map_.empty() && !map_.has_stack() && std::ranges::any_of(data_.locations, is_lost)) {
      data_.warnings.add("outside_memory_map", {{"file", name}});
    }
    if (data_.samples.size() == 0 && !was_cut_) {
      data_.warnings.add("no_samples", {{"file", name}, {"interval", data_.now.interval}});
    }
  }

  ProfileData assemble() {
    symbols_.apply(builder_, [this](LocationId id) { return data_.locations[id].offset; });
    recorder_.apply(notes_);
    place_in_process(data_, map_, notes_);
    // A symbolized copy of one of jemalloc's own dumps has its file's time in its notes, and no host.
    if (has_symbols_ && data_.metadata.host.empty()) data_.facts.timed = false;
    warn_of_gaps();
    if (counts_allocations_only_) {
      data_.metrics = {};
      data_.metrics[index_of(Metric::alloc_space)] = data_.metrics[index_of(Metric::alloc_objects)] = true;
      data_.now[Metric::alloc_space] = std::exchange(data_.now[Metric::inuse_space], {});
      data_.now[Metric::alloc_objects] = std::exchange(data_.now[Metric::inuse_objects], {});
    }
    return std::move(data_);
  }

  // What has been read last: nothing, the header's total, a stack's addresses, or a stack's total.
  enum class State : std::uint8_t { start, header, addresses, threads };

  Lines lines_;
  bool allow_truncated_;
  TextPieces* pieces_;
  std::string trailer_;
  ProfileBuilder builder_;
  ProfileData& data_ = builder_.data;
  SymbolSection symbols_;
  MemoryMap map_;
  DumpNotes notes_;
  StackRecorder recorder_{builder_};
  Completeness live_{0};
  Completeness allocated_{0};
  NumberMap<LabelSetId> threads_;
  State state_ = State::start;
  Counts header_;
  Counts total_;
  std::size_t foreign_lines_ = 0;
  std::size_t stray_trailer_lines_ = 0;
  Lines first_foreign_ = lines_;
  bool has_symbols_ = false;
  bool counts_allocations_only_ = false;
  bool has_maps_heading_ = false;
  bool was_cut_ = false;
};

}  // namespace

ProfileData read_fresh_dump(std::string_view text, const Metadata& origin) {
  ProfileData data = HeapReader(text, origin, false).read().data;
  count_first_sample_once(data);
  return data;
}

std::optional<ProfileData> read_flawless_dump(int descriptor, const Metadata& origin, const LoadOptions& options) try {
  TextPieces pieces(descriptor, options);
  const std::string_view first = pieces.next();
  if (!first.starts_with("heap_v2/") && !first.starts_with("heap profile:")) return std::nullopt;
  ParsedDump reading = HeapReader(first, origin, false, &pieces).read();
  if (reading.flaws != 0) return std::nullopt;
  if (!options.scale_first_sample) count_first_sample_once(reading.data);
  return std::move(reading.data);
} catch (const Error&) {
  return std::nullopt;
}

ProfileData read_heap_dump(std::string_view text, const Metadata& origin, const LoadOptions& options) {
  std::optional<ParsedDump> best;
  std::exception_ptr failure;
  // Returns whether the text is to replace the one before: always while none can be read, and then only if it is
  // better.
  const auto try_reading = [&](std::string_view candidate) {
    try {
      // A file with no header is reported as such, whatever its lines.
      if (find_dump_start(candidate) != std::string_view::npos) check_line_lengths(candidate, origin.source, options);
      ParsedDump reading = HeapReader(candidate, origin, options.allow_truncated).read();
      if (best && reading.flaws >= best->flaws) return false;
      best = std::move(reading);
      return true;
    } catch (const Error&) {
      failure = std::current_exception();
      return !best;
    }
  };
  try_reading(text);
  std::string repaired;
  for (const TextRepair repair : text_repairs()) {
    if (best && best->flaws == 0) break;
    if (std::optional<std::string> next = repair(text); next && try_reading(*next)) text = repaired = std::move(*next);
  }
  if (!best) std::rethrow_exception(failure);
  if (!options.scale_first_sample) count_first_sample_once(best->data);
  return std::move(best->data);
}

}  // namespace jeheap::detail
