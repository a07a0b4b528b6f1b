#pragma once

#include <cstddef>
#include <functional>
#include <jeheap/diff.hpp>
#include <jeheap/lifetimes.hpp>
#include <jeheap/top.hpp>
#include <jeheap/trend.hpp>
#include <optional>
#include <string>
#include <vector>

namespace jeheap {
inline namespace v1 {

/// How a table fits a terminal.
struct TextOptions {
  /// Columns to fit, by shortening names and call paths; 0 shortens nothing.
  std::size_t width = 0;
  /// Use ANSI colours.
  bool color = false;
};

/// A table for people, without the warnings. Its layout may change. Names cannot carry control characters into it.
JEHEAP_API std::string to_text(const Top& top, const TextOptions& options = {});
/// The same for a diff.
JEHEAP_API std::string to_text(const Changes& changes, const TextOptions& options = {});
/// The same for a series, with its verdict first.
JEHEAP_API std::string to_text(const Trend& trend, const TextOptions& options = {});
/// The same for a log.
JEHEAP_API std::string to_text(const Lifetimes& lifetimes, const TextOptions& options = {});

/// One JSON object and a newline, as `jeheap --json` prints it. Later versions may add fields.
JEHEAP_API std::string to_json(const Top& top);
/// The same for a diff.
JEHEAP_API std::string to_json(const Changes& changes);
/// The same for a series.
JEHEAP_API std::string to_json(const Trend& trend);
/// The same for a log.
JEHEAP_API std::string to_json(const Lifetimes& lifetimes);
/// For several programs: the first's object, with every one's in its field `programs`. There must be at least one.
JEHEAP_API std::string to_json(const std::vector<Top>& programs);

/// What a page shows.
struct PageOptions {
  /// Its filters apply throughout, and the page opens on its metric. Rows are always functions.
  Query query = {};
  /// The program's name, if empty.
  std::string title = {};
  /// Shown as a timeline.
  std::optional<Trend> trend = {};
  /// The dumps that the profile was made of, in a series with the same query on which `Series::keep_samples` was
  /// called. The reader can then choose any program, process and moment. Set `trend` to its trend, if it has one, and
  /// the page opens on the service as it last was.
  const Series* series = nullptr;
  /// Lines to show under the total, such as which files a diff compares or what a filter's pattern was.
  std::vector<std::string> notes = {};
  /// Called with each warning that the page opens with.
  std::function<void(const Warning&)> on_warning = {};
};

/// One HTML file of under 10 MB that needs no network. For a diff it shows the changes and their verdicts.
JEHEAP_API std::string to_html(const Profile& profile, const PageOptions& options = {});

/// A flame graph.
JEHEAP_API std::string to_svg(const Profile& profile, const Query& query = {});
/// A call graph for Graphviz, of the query's limit of nodes, or else of up to 80 that each hold 0.5%.
JEHEAP_API std::string to_dot(const Profile& profile, const Query& query = {});
/// For KCachegrind and callgrind_annotate. A diff has two events, one for each side.
JEHEAP_API std::string to_callgrind(const Profile& profile, const Query& query = {});

}  // namespace v1
}  // namespace jeheap
