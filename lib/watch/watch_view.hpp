#pragma once

#include <jeheap/report.hpp>
#include <set>

#include "watch/watched_service.hpp"

namespace jeheap::detail {

/// Lays a watched service out as text, with what its user has chosen. The service must outlive it.
class WatchView {
 public:
  enum class Order : std::uint8_t { size, change, name };

  /// Lines of text, in which the only control codes are those of ANSI styles.
  struct Screen {
    std::vector<std::string> head;  ///< It stays in place, and ends with the table's headings.
    std::vector<std::string> body;
    std::size_t chosen_line = 0;   ///< In the body.
    std::size_t chosen_lines = 0;  ///< With its callers.
  };

  WatchView(const WatchedService& service, std::string input) : service_(service), input_(std::move(input)) {}

  /// `status` follows the title. At most `most_rows` are laid out, unless that is 0.
  [[nodiscard]] Screen draw(const TextOptions& options, std::string_view status, std::size_t most_rows) const;

  void move_choice(std::ptrdiff_t steps);
  void toggle_callers();
  void next_order();
  [[nodiscard]] std::string_view order_name() const;

  /// Only rows with this in their name or callers are shown.
  std::string filter;

 private:
  using Key = std::pair<std::uint64_t, std::string>;

  [[nodiscard]] std::vector<const WatchedService::Row*> shown_rows() const;
  [[nodiscard]] std::size_t chosen_among(const std::vector<const WatchedService::Row*>& rows) const;
  [[nodiscard]] std::string summary(const TextOptions& options, std::string_view status) const;

  const WatchedService& service_;
  std::string input_;
  Order order_ = Order::size;
  std::optional<Key> chosen_;  ///< It stays with its row when the order changes.
  std::set<Key> open_;
};

}  // namespace jeheap::detail
