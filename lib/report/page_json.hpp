#pragma once

#include <span>
#include <string_view>

#include "base/intern.hpp"
#include "report/json.hpp"

// The small values that all parts of the page's data are made of. lib/report/page/data.js describes the whole.
namespace jeheap::detail {

/// The most bytes that the data and an inspection's holders may take, so that the whole page is under 10 MB.
constexpr std::size_t largest_page_data = 9'300'000;
constexpr std::size_t largest_page_holders = 500'000;

/// Whole numbers are most of the page's size, so only small figures keep decimals.
Json page_number(double value);
Json page_estimate(const Estimate& estimate);
Json page_lines(const std::vector<std::string>& lines);
/// Those about a module have a topic, so that the page can show one of several that differ only in their amounts.
Json page_warnings(std::span<const Warning> warnings);

/// The JSON as it is in the page. It has no `<`, so no name can end the element that holds it.
std::string embedded(const Json& json);

/// The names of functions and other texts that recur, each stored once. Two that differ never share a place.
class PageNames {
 public:
  std::size_t operator()(std::string_view text);
  /// About how many bytes they take in the page.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  void add_to(Json& page) const;

 private:
  enum class NameId : std::uint32_t {};

  TextSet<NameId> texts_;
  std::size_t bytes_ = 0;
};

/// A name as it is among others in one line: without template and call arguments, if it is long.
std::string caller_label(const std::string& name);

}  // namespace jeheap::detail
