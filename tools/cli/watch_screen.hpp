#pragma once

#include <chrono>

#include "base/scoped.hpp"
#include "watch/watch_view.hpp"

struct screen;

namespace jeheap::tool {

/// The terminal, while `jeheap watch` has it. The references must outlive it.
class WatchScreen : detail::Pinned {
 public:
  /// Throws `Error` if the terminal is unknown.
  WatchScreen(detail::WatchedService& service, detail::WatchView& view);
  ~WatchScreen();

  /// Draws, and follows the keys until the time comes. Returns false if the user quits.
  bool show_until(std::chrono::steady_clock::time_point end, const std::string& status, const std::string& problem);

 private:
  void draw(const std::string& status, const std::string& problem);
  bool take_key(int key);
  void edit_filter(int key);

  detail::WatchedService& service_;
  detail::WatchView& view_;
  screen* screen_;
  std::size_t first_line_ = 0;
  bool is_typing_ = false;
  bool shows_warnings_ = false;
};

}  // namespace jeheap::tool
