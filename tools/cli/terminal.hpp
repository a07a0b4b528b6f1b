#pragma once

#include <condition_variable>
#include <jeheap/report.hpp>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>
#include "base/scoped.hpp"

namespace jeheap::tool {

/// Whether it is one that can move its cursor.
bool is_terminal(int descriptor);

/// The width and colours that suit a stream; by default, standard output.
TextOptions text_options(int descriptor = 1);

/// To standard output. Throws `Error` if it cannot all be written.
void print(std::string_view text);

// To standard error.
void print_note(std::string_view note);
void print_warnings(const std::vector<std::string>& warnings);
void print_error(std::string_view message);
void print_plain_error(std::string_view text);

/// A status line on standard error, shown only on a terminal and only once the work has taken a second.
class Progress : detail::Pinned {
 public:
  Progress();

  /// From any thread.
  void set(std::string status);

 private:
  void draw_until(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::string status_ = "reading";
  std::jthread thread_;  ///< It is last, as its end waits for a thread that uses the rest.
};

}  // namespace jeheap::tool
