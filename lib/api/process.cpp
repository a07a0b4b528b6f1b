#include "base/files.hpp"
#include "inspect/inspection.hpp"
#include "process/heap_reading.hpp"
#include "runtime/unprofiled.hpp"

namespace jeheap::inline v1 {

using namespace detail;

bool is_process(const std::string& input) { return unprofiled(names_process, input); }
Profile load_process(const std::string& input, const ProcessOptions& options) {
  return unprofiled([&] { return read_process_heap(input, options).profile(); });
}
void dump_process(const std::string& input, const std::filesystem::path& path, const ProcessOptions& options) {
  unprofiled([&] { write_atomically(path, read_process_heap(input, options).text()); });
}

Inspection inspect(const std::string& input, const InspectOptions& options) {
  return unprofiled(inspect_input, input, options);
}
std::string to_text(const Inspection& inspection, const TextOptions& options, std::size_t limit) {
  return unprofiled(inspection_text, inspection, options, limit);
}
std::string to_json(const Inspection& inspection) { return unprofiled(inspection_json, inspection); }
std::string to_html(const Inspection& inspection) { return unprofiled(inspection_page, inspection); }

}  // namespace jeheap::inline v1
