#include "testing/test_settings.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cstdlib>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "testing/pattern_text.hpp"

namespace jeheap::detail {
namespace {

std::string setting(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

TestSettings TestSettings::read(LeakCheckOptions& options) {
  TestSettings settings;
  const std::string mode = setting("JEHEAP_LEAKS");
  settings.is_off = mode == "off";
  settings.only_reports = mode == "report";
  if (mode == "lost" || mode == "live")
    settings.only_lost = mode == "lost";
  else if (!mode.empty() && !settings.is_off && !settings.only_reports)
    fail(ErrorCode::invalid_argument, "JEHEAP_LEAKS is \"{}\". Set it to live, lost, report or off.", mode);
  if (settings.is_off) return settings;

  const std::string search = setting("JEHEAP_LEAK_SEARCH");
  settings.searches_completely = search == "complete";
  if (!search.empty() && !settings.searches_completely)
    fail(ErrorCode::invalid_argument, "JEHEAP_LEAK_SEARCH is \"{}\". Set it to complete, or leave it out.", search);

  // A test may change the working directory.
  if (const std::string path = setting("JEHEAP_WRITE_SUPPRESSIONS"); !path.empty()) {
    settings.suppressions_to_write = std::filesystem::absolute(path);
    add_to_suppressions_file(settings.suppressions_to_write, {});
  }
  if (const std::string path = setting("JEHEAP_SUPPRESSIONS"); !path.empty()) options.suppressions.add_file(path);
  return settings;
}

void add_to_suppressions_file(const std::filesystem::path& path, std::set<std::string> patterns) {
  // The file itself is replaced, and so could not carry the lock.
  const Descriptor folder(open(path.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  flock(folder.get(), LOCK_EX);
  const std::optional<std::string> before = read_if_present(path);
  std::string text =
      before.value_or("# Leaks that were known when jeheap wrote this. Take a line out once it is mended.\n");
  for (const std::string_view known : read_suppressions(text, path.native())) patterns.erase(std::string(known));
  if (before && patterns.empty()) return;
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  for (const std::string& pattern : patterns) text += "leak:" + pattern + '\n';
  write_atomically(path, text);
}

}  // namespace jeheap::detail
