#include "formats/log_reader.hpp"

#include <cmath>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/limits.hpp"
#include "model/profile_builder.hpp"

namespace jeheap::detail {
namespace {

// One object, as far as its record has been read.
struct Record {
  std::optional<StackId> stack;
  LabelSetId thread = {};
  std::optional<std::uint64_t> allocated;
  std::optional<std::uint64_t> freed;
  std::uint64_t size = 0;
  bool released = true;
};

class LogReader {
 public:
  LogReader(const JsonStream::Source& source, const std::string& name, const LogOptions& options)
      : in_(source, name, options.load), options_(options) {
    data_.metadata.source = name;
    if (options.keep_objects) log_.objects.emplace();
  }

  RawLog read() && {
    try {
      if (in_.peek() == '{') in_.object([&](std::string_view key) { read_section(key); });
    } catch (const Error& error) {
      if (error.code() != ErrorCode::truncated || !options_.load.allow_truncated || !has_records_) throw;
      warn("log_truncated");
    }
    if (!has_records_) {
      fail(ErrorCode::not_a_profile,
           "{}: this is not an allocation log. A heap dump has no lifetimes; record a log with {}.",
           data_.metadata.source, option("prof_log:true in MALLOC_CONF"));
    }
    if (in_.peek() != 0) in_.fail_here(ErrorCode::malformed, "more follows the log's end. Give each log its own file.");
    warn_of_limits();
    data_.metrics = {false, false, true, true};
    data_.now.families = {{0, 1}};
    complete_columns(data_);
    log_.freed.resize(data_.samples.size());
    log_.stacks = std::move(data_);
    return std::move(log_);
  }

 private:
  void warn(WarningCode code) { data_.warnings.add(code, {{"file", data_.metadata.source}}); }

  void read_section(std::string_view key) {
    if (key == "jeheap_forked_at") return void(forked_at_ = in_.number());
    if (key == "info") return in_.object([&](std::string_view field) { read_info(field); });
    if (key == "threads") return in_.array([&] { read_thread(); });
    if (key == "stack_traces") return in_.array([&] { stacks_.push_back(read_stack()); });
    if (key == "sample_interval") return void(data_.now.interval = to_interval(in_.number()));
    if (key != "allocations" && key != "recent_alloc") return in_.skip();
    if (data_.now.interval < 1) {
      in_.fail_here(
          ErrorCode::malformed,
          "no sampling rate comes before the objects. Use the log as jemalloc wrote it, with its keys in order.");
    }
    has_records_ = true;
    recent_ = key == "recent_alloc";
    in_.array([&] { add(recent_ ? read_recent() : read_logged()); });
  }

  void read_info(std::string_view key) {
    if (key == "pid") return void(data_.metadata.pid = in_.number());
    if (key == "prof_time_resolution") return void(fine_clock_ = in_.string() == "high");
    if (key != "lg_sample_rate") return in_.skip();
    data_.now.interval = std::ldexp(1.0, static_cast<int>(below(in_.number(), 64, "sampling rate")));
  }

  void read_thread() {
    std::uint64_t number = 0;
    std::string name;
    in_.object([&](std::string_view key) {
      if (key == "thr_uid") return void(number = in_.number());
      if (key != "thr_name") return in_.skip();
      name = in_.thread_name({R"("},{"thr_uid)", R"("}],"stack_traces)"});
    });
    threads_.push_back(builder_.thread(number, name));
  }

  StackId read_stack() {
    frames_.clear();
    in_.array([&] {
      const auto address = to_number(in_.string(), 16);
      if (!address) in_.fail_here(ErrorCode::malformed, "this is not an address. The log is damaged; record it again.");
      if (frames_.size() == options_.load.max_depth) in_.fail_here(ErrorCode::too_large, "{}", too_deep(options_.load));
      frames_.push_back(*address);
    });
    return builder_.stack_at(frames_);
  }

  std::size_t below(std::uint64_t number, std::size_t limit, std::string_view what) const {
    if (number < limit) return number;
    in_.fail_here(ErrorCode::malformed, "there is no {} {}. The log is damaged; record it again.", what, number);
  }

  Record read_logged() {
    Record record;
    in_.object([&](std::string_view key) {
      if (key == "alloc_trace") return void(record.stack = stacks_[below(in_.number(), stacks_.size(), "stack")]);
      if (key == "alloc_thread") return void(record.thread = threads_[below(in_.number(), threads_.size(), "thread")]);
      if (key == "alloc_timestamp") return void(record.allocated = in_.number());
      if (key == "free_timestamp") return void(record.freed = in_.number());
      if (key == "usize") return void(record.size = in_.number());
      in_.skip();
    });
    return record;
  }

  Record read_recent() {
    Record record;
    std::uint64_t thread = 0;
    std::string name;
    in_.object([&](std::string_view key) {
      if (key == "alloc_trace") return void(record.stack = read_stack());
      if (key == "alloc_thread_uid") return void(thread = in_.number());
      if (key == "alloc_thread_name") return void(name = in_.thread_name({R"(","alloc_time)"}));
      if (key == "dalloc_thread_name") return void(in_.thread_name({R"(","dalloc_time)"}));
      if (key == "alloc_time") return void(record.allocated = in_.number());
      if (key == "dalloc_time") return void(record.freed = in_.number());
      if (key == "released") return void(record.released = in_.boolean());
      if (key == "usize") return void(record.size = in_.number());
      in_.skip();
    });
    record.thread = builder_.thread(thread, name);
    record.released = record.released && record.freed;  // jemalloc may have had no room to record the free
    return record;
  }

  void add(const Record& record) {
    if (!record.stack || !record.allocated || record.size == 0 || (record.released && !record.freed))
      in_.fail_here(ErrorCode::malformed,
                    "an object lacks its stack, size or times. The log is damaged; record it again.");
    if (record.released && record.freed < forked_at_) return;  // it is in the parent's log
    const SampleId sample = builder_.sample(*record.stack, record.thread);
    // The fine clock is the wall clock, which can be set back.
    const std::uint64_t end = std::max(*record.allocated, record.freed.value_or(0));
    if (log_.objects)
      log_.objects->push_back(
          {*record.allocated, record.released ? end : LoggedObject::still_live, record.size, sample});
    if (!record.released) return void(++live_);

    const double weight = sample_weight(record.size, data_.now.interval);
    const auto bytes = static_cast<double>(record.size) * weight;
    const double odds = 1 - 1 / weight;
    add_measure(data_.now, Metric::alloc_objects, sample, {weight, weight * weight * odds, std::pow(weight, 3) * odds});
    add_measure(data_.now, Metric::alloc_space, sample, {bytes, bytes * bytes * odds, std::pow(bytes, 3) * odds});
    log_.freed.resize(data_.samples.size());
    FreedObjects& freed = log_.freed[sample];
    ++freed.samples;
    freed.lifetimes.add(end - *record.allocated, weight);
    freed.sizes.add(record.size, weight);
  }

  void warn_of_limits() {
    if (recent_)
      data_.warnings.add("only_recent_samples", {{"file", data_.metadata.source}, {"live", live_}});
    else
      warn("only_freed_objects");
    if (data_.samples.size() == 0)
      warn("nothing_freed");
    else if (!fine_clock_)
      warn("coarse_clock");
  }

  JsonStream in_;
  const LogOptions& options_;
  ProfileBuilder builder_;
  ProfileData& data_ = builder_.data;
  RawLog log_;
  std::vector<LabelSetId> threads_;
  std::vector<StackId> stacks_;
  std::vector<std::uint64_t> frames_;
  std::uint64_t forked_at_ = 0;
  std::size_t live_ = 0;
  bool has_records_ = false;
  bool recent_ = false;
  bool fine_clock_ = false;
};

}  // namespace

RawLog read_log(const JsonStream::Source& source, const std::string& name, const LogOptions& options) {
  return LogReader(source, name, options).read();
}

bool looks_like_log(std::string_view start) {
  start = start.substr(0, 400);
  return start.starts_with('{') && (contains(start, "\"lg_sample_rate\"") || contains(start, "\"recent_alloc_max\""));
}

}  // namespace jeheap::detail
