#include "capture/status.hpp"

#include <atomic>
#include <jeheap/capture.hpp>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "runtime/backtrace_hook.hpp"
#include "runtime/memory_file.hpp"
#include "runtime/setup_problems.hpp"

namespace jeheap::detail {
namespace {

constinit std::atomic<Backtrace> libunwind_backtrace = nullptr;

void libunwind_hook(void** frames, unsigned* count, unsigned most) {
  *count = unwind_from_hook(libunwind_backtrace.load(std::memory_order_acquire), frames, most);
}

const char* switch_for(SamplingScope scope) {
  return scope == SamplingScope::process ? "prof.active" : "thread.prof.active";
}

}  // namespace

Jemalloc require_profiling() {
  const Jemalloc jemalloc = find_jemalloc();
  if (const auto problem = find_setup_problem(jemalloc))
    throw Error(*problem, explain_setup(*problem, jemalloc.prefix));
  return jemalloc;
}

bool is_sampling(const Jemalloc& jemalloc) {
  return jemalloc.read<bool>("prof.active").value_or(false) &&
         (jemalloc.read<bool>("prof.thread_active_init").value_or(true) ||
          jemalloc.read<bool>("thread.prof.active").value_or(true));
}

}  // namespace jeheap::detail

namespace jeheap::inline v1 {

using namespace detail;

Status status() {
  const Jemalloc jemalloc = find_jemalloc();
  Status result{.problem = find_setup_problem(jemalloc),
                .message = {},
                .jemalloc_version = jemalloc.read<const char*>("version").value_or("")};
  result.jemalloc_version = result.jemalloc_version.substr(0, result.jemalloc_version.find('-'));
  if (jemalloc.profiling)
    result.sample_interval = std::uint64_t{1} << jemalloc.read<std::size_t>("prof.lg_sample").value_or(0);
  if (!result.problem && !is_sampling(jemalloc)) result.problem = ErrorCode::sampling_inactive;
  if (result.problem) {
    result.message = explain_setup(*result.problem, jemalloc.prefix);
    return result;
  }
  const bool libunwind = libunwind_backtrace != nullptr || jemalloc.read<bool>("config.prof_libunwind").value_or(false);
  result.message =
      fmt::format("jemalloc {} is taking one sample per {}, {} libunwind.", result.jemalloc_version,
                  format_bytes(static_cast<double>(result.sample_interval)), libunwind ? "with" : "without");
  if (!serves_malloc(jemalloc)) result.message += " Note that " + explain_prefix(jemalloc.prefix);
  return result;
}

Status status(const std::filesystem::path& dump_path) {
  Status result = status();
  try {
    if (result) try_writing(dump_path, dump_to_string().size());
  } catch (const Error& error) {
    result.problem = error.code();
    result.message = error.what();
  }
  return result;
}

bool set_sampling(bool on, SamplingScope scope) {
  return require_profiling().exchange(switch_for(scope), on).value_or(false);
}

SamplingGuard::SamplingGuard(bool on, SamplingScope scope) : scope_(scope), was_on_(set_sampling(on, scope)) {}

SamplingGuard::~SamplingGuard() { find_jemalloc().write(switch_for(scope_), was_on_); }

void use_libunwind() {
  const Unprofiled unprofiled;
  const Jemalloc jemalloc = require_profiling();
  if (jemalloc.read<bool>("config.prof_libunwind").value_or(false)) return;
  libunwind_backtrace.store(load_libunwind(), std::memory_order_release);
  set_backtrace_hook(jemalloc, libunwind_hook);
}

}  // namespace jeheap::inline v1
