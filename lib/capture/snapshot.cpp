#include "formats/heap_reader.hpp"
#include "process/sample_ages.hpp"
#include "runtime/backtrace_hook.hpp"
#include "runtime/dump_text.hpp"
#include "runtime/unprofiled.hpp"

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
  detail::unprofiled(detail::write_atomically, path,
                     detail::capture_dump(options, detail::read_own_ages, detail::Survey::yes).text());
}

std::string dump_to_string(const CaptureOptions& options) {
  const detail::MemoryFile file = detail::capture_dump(options, detail::read_own_ages);
  return detail::unprofiled([&] { return std::string(file.text()); });
}

}  // namespace jeheap::inline v1
