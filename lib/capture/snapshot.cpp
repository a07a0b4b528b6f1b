#include "capture/last_dump.hpp"
#include "formats/heap_reader.hpp"
#include "process/sample_ages.hpp"
#include "runtime/backtrace_hook.hpp"
#include "runtime/dump_text.hpp"
#include "runtime/process_facts.hpp"
#include "runtime/unprofiled.hpp"

namespace jeheap::detail {

void dump_to_file(const char* path, const CaptureOptions& options) {
  // An allocation of ours that fails calls the host's `new_handler`, which may well be what has called us.
  static constinit thread_local bool is_dumping = false;
  const bool is_nested = std::exchange(is_dumping, true);
  const AtScopeExit leave([&] { is_dumping = is_nested; });
  if ((is_nested || !has_room_to_work()) && write_last_dump(path, options) == 0) return;
  if (is_nested) throw std::bad_alloc();
  try {
    const MemoryFile file = capture_dump(options, read_own_ages, Survey::yes);
    unprofiled([&] { write_atomically(path, file.text()); });
  } catch (const std::bad_alloc&) {
    if (write_last_dump(path, options) != 0) throw;
  }
}

}  // namespace jeheap::detail

namespace jeheap::inline v1 {
namespace {

// A plugin may leak and be unloaded long before the first dump, and only the hook can know which one it was.
[[gnu::constructor]] void watch_stacks_from_the_start() {
  if (const detail::Jemalloc jemalloc = detail::find_jemalloc(); jemalloc.profiling) detail::watch_stacks(jemalloc);
}

}  // namespace

Profile snapshot(const CaptureOptions& options) {
  const detail::MemoryFile file = detail::capture_dump(options, detail::read_own_ages);
  Metadata origin;
  origin.source = "snapshot";
  return detail::unprofiled([&] { return detail::to_profile(detail::read_fresh_dump(file.text(), origin)); });
}

void dump(const std::filesystem::path& path, const CaptureOptions& options) {
  detail::dump_to_file(path.c_str(), options);
}

std::string dump_to_string(const CaptureOptions& options) {
  const detail::MemoryFile file = detail::capture_dump(options, detail::read_own_ages);
  return detail::unprofiled([&] { return std::string(file.text()); });
}

}  // namespace jeheap::inline v1
