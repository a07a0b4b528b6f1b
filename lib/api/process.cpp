#include "base/files.hpp"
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

}  // namespace jeheap::inline v1
