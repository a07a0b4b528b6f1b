#include "testing/scope.hpp"

#include <cstdlib>
#include <map>
#include <mutex>
#include <new>
#include <utility>

#include "base/fail.hpp"
#include "base/scoped.hpp"
#include "base/text.hpp"
#include "runtime/memory_file.hpp"
#include "runtime/setup_problems.hpp"
#include "runtime/unprofiled.hpp"
#include "testing/stack_aliases.hpp"

namespace jeheap::detail {
namespace {

constexpr const char* recent_limit = "experimental.prof_recent.alloc_max";
constexpr std::string_view cannot_see = "the leak check cannot see allocations: ";

[[noreturn]] void fail_blind(std::string_view cause) { fail(ErrorCode::blind, "{}{}", cannot_see, cause); }

std::vector<std::uint64_t> read_addresses(std::string_view text) {
  std::vector<std::uint64_t> addresses;
  for (std::size_t at = text.find("0x"); at != std::string_view::npos; at = text.find("0x", at + 2)) {
    std::from_chars(text.data() + at + 2, text.data() + text.size(), addresses.emplace_back(), 16);
  }
  return addresses;
}

// Calls `use(mark, addresses as text, objects, bytes)`. Every earlier scope's leaks are in the dump, so it does little.
template <typename Use>
void for_each_live(std::string_view dump, Use use) {
  for (std::size_t at = dump.find("\n@ "); at != std::string_view::npos; at = dump.find("\n@ ")) {
    dump.remove_prefix(at + 2);
    const std::string_view stack = take_until(dump, '\n');
    take_until(dump, ':');
    const std::uint64_t objects = to_number(trim(take_until(dump, ':'))).value_or(0);
    const std::uint64_t bytes = to_number(take_word(dump)).value_or(0);
    const std::size_t last = stack.rfind(' ');
    if (objects != 0) use(to_number(stack.substr(last + 1), 16).value_or(0), stack.substr(0, last), objects, bytes);
  }
}

// jemalloc does not escape thread names in this JSON, so it is scanned for the two fields instead of parsed.
std::vector<CountedStack> recent_allocations(const Jemalloc& jemalloc, std::uint32_t epoch) {
  struct Writer {
    void (*write)(void*, const char*);
    void* text;
  };
  std::string json;
  const auto append = [](void* text, const char* more) { *static_cast<std::string*>(text) += more; };
  if (jemalloc.write("experimental.prof_recent.alloc_dump", Writer{append, &json}) != 0)
    fail_blind("jemalloc would not list its recent allocations.");

  std::map<std::vector<std::uint64_t>, CountedStack> by_stack;
  const auto skip_past = [](std::string_view& text, std::string_view key) {
    const std::size_t at = text.find(key);
    text.remove_prefix(at == std::string_view::npos ? text.size() : at + key.size());
    return at != std::string_view::npos;
  };
  for (std::string_view rest = json; skip_past(rest, "{\"size\":");) {
    const std::uint64_t size = to_number(take_until(rest, ',')).value_or(0);
    skip_past(rest, "\"alloc_trace\":[");
    std::vector<std::uint64_t> stack = read_addresses(take_until(rest, ']'));
    if (stack.empty() || !is_in_scope(stack.back(), epoch)) continue;
    stack.pop_back();
    CountedStack& sum = by_stack[stack];
    ++sum.objects;
    sum.bytes += size;
  }
  std::vector<CountedStack> result;
  result.reserve(by_stack.size());
  for (const auto& [stack, sum] : by_stack) result.push_back({stack, sum.objects, sum.bytes});
  return result;
}

}  // namespace

// Keeps jemalloc's switches on until the last open scope ends, and then puts them back.
class Scope::Recording : Pinned {
 public:
  /// Whether freed objects are being listed. The objects that pin aliases would be among them.
  static bool lists_freed() {
    const std::lock_guard lock(shared.mutex);
    return shared.scopes_with_freed != 0;
  }

  Recording(const Jemalloc& jemalloc, bool with_freed) : jemalloc_(jemalloc), with_freed_(with_freed) {
    const std::lock_guard lock(shared.mutex);
    if (shared.scopes == 0) start_marking(jemalloc);
    if (with_freed && shared.scopes_with_freed++ == 0)
      shared.limit_before = jemalloc.exchange<ssize_t>(recent_limit, -1).value_or(0);
    if (shared.scopes++ == 0) shared.active_before = jemalloc.exchange("prof.active", true).value_or(false);
  }

  ~Recording() {
    const std::lock_guard lock(shared.mutex);
    if (--shared.scopes == 0) {
      jemalloc_.write("prof.active", shared.active_before);
      stop_marking();
    }
    if (with_freed_ && --shared.scopes_with_freed == 0) jemalloc_.write(recent_limit, shared.limit_before);
  }

 private:
  struct Shared {
    std::mutex mutex;
    int scopes;
    int scopes_with_freed;
    bool active_before;
    ssize_t limit_before;
  };
  static constinit inline Shared shared = {};

  const Jemalloc& jemalloc_;
  bool with_freed_;
};

// One object from each of the two ways in, which must both reach the hook.
class Scope::Planted : Pinned {
 public:
  static constexpr std::uint64_t count = 2;

  explicit Planted(Mark mark) {
    ThreadMarks& marks = thread_marks();
    // Through pointers, since a compiler takes it that these two touch no other variable.
    void* (*volatile const plain)(std::size_t) = std::malloc;
    void* (*volatile const replaceable)(std::size_t) = ::operator new;
    marks.planting = mark;
    marks.planted = 0;
    from_malloc_ = plain(1);
    malloc_seen_ = std::exchange(marks.planted, 0) != 0;
    from_new_ = replaceable(1);
    new_seen_ = marks.planted != 0;
    marks.planting = 0;
  }

  ~Planted() {
    std::free(from_malloc_);
    ::operator delete(from_new_);
  }

  void require_seen(const Jemalloc& jemalloc) const {
    if (!jemalloc.read<bool>("prof.active").value_or(false))
      fail_blind("sampling was turned off inside the scope. Leave prof.active alone there.");
    if (!jemalloc.read<bool>("thread.prof.active").value_or(false) ||
        !jemalloc.read<bool>("prof.thread_active_init").value_or(false)) {
      fail_blind(
          "sampling is turned off for this thread, or for new ones. Leave thread.prof.active and "
          "prof_thread_active_init true.");
    }
    if (!malloc_seen_)
      fail_blind(
          "a planted allocation was not recorded. Something has replaced the backtrace hook or the sampling rate.");
    if (!new_seen_) fail_blind("the program's own operator new does not use malloc. Leave it out of the tests.");
  }

 private:
  void* from_malloc_;
  void* from_new_;
  bool malloc_seen_;
  bool new_seen_;
};

Scope::Scope(bool count_freed) : jemalloc_(find_jemalloc()), count_freed_(count_freed) {
  std::optional<ErrorCode> problem = find_setup_problem(jemalloc_);
  if (!problem && !serves_malloc(jemalloc_)) problem = ErrorCode::not_serving_malloc;
  if (problem) {
    fail(*problem, "{}{}{}", cannot_see, explain_setup(*problem, jemalloc_.prefix),
         problem == ErrorCode::profiling_off ? " jeheap-testing does that itself when it is linked into the program, "
                                               "unless MALLOC_CONF or the program's own malloc_conf overrides it."
                                             : "");
  }
  require_exact_rate("opt.lg_prof_sample");
  require_exact_rate("prof.lg_sample");
  recording_ = std::make_unique<Recording>(jemalloc_, count_freed);
  epoch_ = next_epoch();
  planted_ = std::make_unique<Planted>(planted_mark(epoch_));
  planted_->require_seen(jemalloc_);
  if (!Recording::lists_freed()) aliases_ = std::make_unique<AliasLease>(epoch_);
  // The caller has muted this thread once, for our own allocations. Any more is from around the scope, as when tests
  // run from a static's initialiser, and must not hide what is inside it.
  muted_before_ = std::exchange(thread_marks().muted, 1) - 1;
}

Scope::~Scope() { thread_marks().muted += muted_before_; }

void Scope::require_exact_rate(const char* setting) const {
  const std::size_t rate = jemalloc_.read<std::size_t>(setting).value_or(0);
  if (rate != 0)
    fail_blind(
        fmt::format("sampling is too coarse, as {} is {}. Remove lg_prof_sample from MALLOC_CONF, give jeheap run no "
                    "sampling rate, and do not reset the profiler.",
                    setting, rate));
}

std::vector<CountedStack> Scope::collect() const {
  require_exact_rate("prof.lg_sample");
  Planted(scope_mark(0)).require_seen(jemalloc_);
  const Unprofiled own_work;
  std::vector<CountedStack> live;
  std::uint64_t planted = 0;
  const auto frozen = AliasLease::freeze();
  bool aliases_live = false;
  for_each_live(MemoryFile().dump(jemalloc_),
                [&](Mark mark, std::string_view stack, std::uint64_t objects, std::uint64_t bytes) {
                  if (mark == planted_mark(epoch_)) planted += objects;
                  if (!is_in_scope(mark, epoch_) || count_freed_) return;
                  CountedStack found{read_addresses(stack), objects, bytes};
                  aliases_live = AliasLease::resolve(epoch_of(mark), found) || aliases_live;
                  if (found.objects != 0) live.push_back(std::move(found));
                });
  if (aliases_ && !aliases_live) aliases_->forget_at_end();
  if (planted < Planted::count)
    fail_blind("the profiler was reset inside the scope, which forgets its leaks. Do not call prof.reset there.");
  if (count_freed_ && jemalloc_.read<ssize_t>(recent_limit) != -1)
    fail_blind("jemalloc's list of recent allocations was limited inside the scope.");
  return count_freed_ ? recent_allocations(jemalloc_, epoch_) : live;
}

}  // namespace jeheap::detail
