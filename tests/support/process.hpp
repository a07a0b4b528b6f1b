#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace test {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }
inline Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Words split(std::string_view text, char separator = ' ');
std::string join(const Words& words, std::string_view separator = "\n");
std::string replaced(std::string text, std::string_view from, std::string_view to);

std::string read_file(const fs::path& path);
fs::path write_file(const fs::path& path, std::string_view content);
/// Sorted by name.
std::vector<fs::path> files_in(const fs::path& directory, std::string_view suffix = "");

/// Removed with all that it holds at the end of the scope.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  [[nodiscard]] const fs::path& path() const { return path_; }
  std::string operator/(const fs::path& name) const { return path_ / name; }

 private:
  fs::path path_;
};

struct Launch {
  std::map<std::string, std::string> env = {};
  fs::path directory = {};
  std::string input = {};
};

struct Outcome {
  int code = 0;  ///< 128 plus the signal, if one ended it.
  std::string out;
  std::string err;
};

/// A child process. It is killed at the end of the scope, or after five minutes.
class Process {
 public:
  explicit Process(const Words& command, const Launch& launch = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Its standard output, once that holds `text`. Throws if it does not within a minute.
  [[nodiscard]] std::string await_output(std::string_view text) const;
  Outcome wait();

 private:
  TempDir streams_;
  pid_t pid_ = 0;
};

inline Outcome run(const Words& command, const Launch& launch = {}) { return Process(command, launch).wait(); }
/// Its standard output. Throws if it fails.
std::string must_run(const Words& command, const Launch& launch = {});

}  // namespace test
