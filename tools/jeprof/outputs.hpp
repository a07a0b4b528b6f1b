#pragma once

#include <cstdint>
#include <jeheap/symbolize.hpp>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/call_graph.hpp"
#include "model/warnings.hpp"

// jeprof's outputs, drawn from our model. This is built into the tool only, and is no public interface.
namespace jeheap::jeprof {

enum class Grain : std::uint8_t { functions, lines, addresses, files };

/// By the names of their flags.
inline std::map<std::string_view, Grain> grains() {
  return {{"functions", Grain::functions},
          {"lines", Grain::lines},
          {"addresses", Grain::addresses},
          {"files", Grain::files}};
}

struct Options {
  Metric metric = Metric::inuse_space;
  Grain grain = Grain::functions;
  bool cumulative = false;
  bool show_bytes = false;
  bool drop_negative = false;
  std::optional<std::uint32_t> thread = {};
  /// As in jeprof, the first two see each frame's name, `file:line` and address, and the others its outermost function.
  NamePredicate focus = {};
  NamePredicate ignore = {};
  NamePredicate retain = {};
  NamePredicate exclude = {};

  detail::GraphLimits graph = {};
  bool heapcheck = false;
  std::string program = {};
};

/// jeprof's way of shortening a demangled name.
std::string shorten(std::string_view full_name);

/// jemalloc's numbers for the profile's threads, rising.
std::vector<std::uint32_t> thread_numbers(const Profile& profile);

/// The function at each address of a process with these maps; with no maps, of the last of the binaries.
std::vector<std::string> names_at(const std::vector<std::uint64_t>& addresses, std::string_view maps,
                                  SymbolizerOptions symbols);

/// The `Total:` line, which ignores the filters.
std::string total_line(const Profile& profile, const Options& options);
/// How much the filters keep, such as `11.9 MB of 14.6 (81.3%)`.
std::string share_kept(const Profile& profile, const Options& options);

/// The table below that line. A limit of 0 is all rows.
std::string text(const Profile& profile, const Options& options, std::size_t row_limit = 0);
std::string collapsed(const Profile& profile, const Options& options);
std::string callgrind(const Profile& profile, const Options& options);

struct Drawing {
  std::string dot;   ///< Empty if there is no node to draw.
  std::string note;  ///< For standard error.
};
/// `format` is what Graphviz will make of it, or empty.
Drawing graph(const Profile& profile, const Options& options, std::string_view format);

/// The source, or the instructions, of the routines that match.
std::string routines(const Profile& profile, const Options& options, const NamePredicate& wanted, bool instructions,
                     const SymbolizerOptions& symbols, detail::Warnings& warnings);

}  // namespace jeheap::jeprof
