#include <jeheap/capture.hpp>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "runtime/backtrace_hook.hpp"
#include "runtime/dump_text.hpp"
#include "runtime/setup_problems.hpp"
#include "runtime/unprofiled.hpp"

namespace jeheap::inline v1 {

using namespace detail;

namespace {

const char* switch_for(SamplingScope scope) {
  return scope == SamplingScope::process ? "prof.active" : "thread.prof.active";
}

std::string_view unwinder_of(const Jemalloc& jemalloc) {
  if (uses_own_walker(jemalloc)) return "jeheap's stack walker";
  return jemalloc.read<bool>("config.prof_libunwind").value_or(false) ? "libunwind" : "its own unwinder";
}

}  // namespace

Status status() {
  const Jemalloc jemalloc = find_jemalloc();
  Status result{find_setup_problem(jemalloc), {}, std::string(jemalloc.version()), jemalloc.sample_interval()};
  if (!result.problem && !is_sampling(jemalloc)) result.problem = ErrorCode::sampling_inactive;
  const Unprofiled own_work;
  if (result.problem) {
    result.message = explain_setup(*result.problem, jemalloc.prefix);
    return result;
  }
  result.message = fmt::format("jemalloc {} is taking one sample per {}, with {}.", result.jemalloc_version,
                               format_bytes(static_cast<double>(result.sample_interval)), unwinder_of(jemalloc));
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
  const Jemalloc jemalloc = require_profiling();
  // A jemalloc that is too old for a hook, but was built with libunwind, has what the caller asks for already.
  if (jemalloc.read<bool>("config.prof_libunwind").value_or(false))
    install_backtrace_hook(jemalloc);
  else
    require_backtrace_hook(jemalloc);
}

}  // namespace jeheap::inline v1
