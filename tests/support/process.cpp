#include "support/process.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <thread>

namespace test {

Words split(std::string_view text, char separator) {
  Words words;
  std::istringstream in{std::string(text)};
  for (std::string word; std::getline(in, word, separator);) words.push_back(word);
  return words;
}

std::string join(const Words& words, std::string_view separator) {
  std::string text;
  for (const std::string& word : words) (text += &word == words.data() ? "" : separator) += word;
  return text;
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

std::string read_file(const fs::path& path) {
  const std::ifstream in(path, std::ios::binary);
  if (!in) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream text;
  text << in.rdbuf();
  return text.str();
}

fs::path write_file(const fs::path& path, std::string_view content) {
  fs::create_directories(path.parent_path());
  if (!(std::ofstream(path, std::ios::binary) << content)) throw std::runtime_error("cannot write " + path.string());
  return path;
}

std::vector<fs::path> files_in(const fs::path& directory, std::string_view suffix) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::directory_iterator(directory)) {
    if (entry.path().native().ends_with(suffix)) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

TempDir::TempDir() {
  std::string pattern = fs::temp_directory_path() / "jeheap-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
  path_ = fs::canonical(pattern);
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

Process::Process(const Words& command, const Launch& launch) {
  const Words paths = {write_file(streams_ / "in", launch.input), write_file(streams_ / "out", ""),
                       write_file(streams_ / "err", "")};
  // Whatever the developer has set must not reach the program, nor the program the developer's cache or servers.
  std::map<std::string, std::string> settings = launch.env;
  settings.emplace("XDG_CACHE_HOME", streams_ / "cache");
  for (const char* name : {"PATH", "HOME", "TMPDIR"}) {
    if (const char* value = std::getenv(name)) settings.emplace(name, value);
  }
  Words environment;
  for (const auto& [name, value] : settings) environment.push_back((name + '=') += value);
  const auto pointers = [](const Words& words) {
    std::vector<char*> list;
    for (const std::string& word : words) list.push_back(const_cast<char*>(word.c_str()));
    list.push_back(nullptr);
    return list;
  };
  const std::vector<char*> argv = pointers(command);
  const std::vector<char*> envp = pointers(environment);

  pid_ = fork();
  if (pid_ != 0) return;
  for (std::size_t stream = 0; stream < 3; ++stream)
    dup2(open(paths[stream].c_str(), O_RDWR | O_CLOEXEC), static_cast<int>(stream));
  alarm(300);
  if (launch.directory.empty() || chdir(launch.directory.c_str()) == 0) execvpe(argv[0], argv.data(), envp.data());
  _exit(127);
}

Process::~Process() {
  if (pid_ <= 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::string Process::await_output(std::string_view text) const {
  for (int tries = 0; tries < 6000; ++tries) {
    if (std::string out = read_file(streams_ / "out"); contains(out, text)) return out;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  throw std::runtime_error("the process never printed " + std::string(text) + ": " + read_file(streams_ / "err"));
}

Outcome Process::wait() {
  int status = 0;
  waitpid(pid_, &status, 0);
  pid_ = 0;
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read_file(streams_ / "out"),
          read_file(streams_ / "err")};
}

std::string must_run(const Words& command, const Launch& launch) {
  const Outcome outcome = run(command, launch);
  if (outcome.code == 0) return outcome.out;
  throw std::runtime_error(join(command, " ") +
                           (outcome.code == 127 ? ": not found; `tools/dev test` installs it"
                                                : " exited with " + std::to_string(outcome.code)) +
                           '\n' + outcome.out.substr(0, 4000) + outcome.err);
}

}  // namespace test
