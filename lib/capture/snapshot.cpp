#include "formats/heap_reader.hpp"
#include "runtime/dump_text.hpp"
#include "runtime/unprofiled.hpp"

namespace jeheap::inline v1 {

Profile snapshot(const CaptureOptions& options) {
  const detail::MemoryFile file = detail::capture_dump(options);
  Metadata origin;
  origin.source = "snapshot";
  return detail::unprofiled([&] { return detail::to_profile(detail::read_fresh_dump(file.text(), origin)); });
}

void dump(const std::filesystem::path& path, const CaptureOptions& options) {
  detail::unprofiled(detail::write_atomically, path, detail::capture_dump(options, detail::Survey::yes).text());
}

std::string dump_to_string(const CaptureOptions& options) {
  const detail::MemoryFile file = detail::capture_dump(options);
  return detail::unprofiled([&] { return std::string(file.text()); });
}

}  // namespace jeheap::inline v1
