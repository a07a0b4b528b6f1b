#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/files.hpp"
#include "base/text.hpp"

namespace jeheap::detail {

/// Reads source files once each, by the paths in the debug information.
class SourceFiles {
 public:
  using Map = std::vector<std::pair<std::filesystem::path, std::filesystem::path>>;

  explicit SourceFiles(Map map = {}) : map_(std::move(map)) {}

  [[nodiscard]] std::filesystem::path local_path(const std::string& recorded) const {
    const std::filesystem::path path = std::filesystem::path(recorded).lexically_normal();
    for (const auto& [from, to] : map_) {
      const std::filesystem::path rest = path.lexically_relative(from.lexically_normal());
      if (!rest.empty() && *rest.begin() != "..") return to / rest;
    }
    return recorded;
  }

  /// Line 1 is at index 0. Empty if the file cannot be read.
  const std::vector<std::string>& lines(const std::string& recorded) {
    const auto [entry, added] = files_.try_emplace(recorded);
    const std::string text = added ? read_if_present(local_path(recorded)).value_or("") : "";
    for (std::string_view line : Split(text, '\n')) {
      if (line.ends_with('\r')) line.remove_suffix(1);
      entry->second.emplace_back(line);
    }
    return entry->second;
  }

 private:
  Map map_;
  std::map<std::string, std::vector<std::string>> files_;
};

}  // namespace jeheap::detail
