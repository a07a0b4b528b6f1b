#pragma once

#include <cstdint>
#include <filesystem>
#include <jeheap/symbolize.hpp>
#include <string>
#include <utility>
#include <vector>

// Part of `jeheap-symbolize`. Both listings take a profile that has been symbolized.
namespace jeheap {
inline namespace v1 {

enum class CallOrder { offset, count, bytes };

struct AnnotateOptions {
  /// Which functions to list. Empty lists all.
  NamePredicate function = {};
  /// Its metric and filters apply. Its limit is of functions, or of calls.
  Query query = {};
  /// A source path that starts with the first of a pair is read from the second instead.
  std::vector<std::pair<std::filesystem::path, std::filesystem::path>> source_map = {};
  CallOrder order = CallOrder::offset;
  /// Where to find the code for `annotate_calls`.
  SymbolizerOptions symbols = {};
};

struct AnnotatedLine {
  unsigned number = 0;
  std::string text;  ///< Empty if the file cannot be read.
  Estimate self;
  Estimate cumulative;
};

/// One function's lines that hold memory, with a few around each.
struct AnnotatedFunction {
  std::string name;
  std::string file;
  Estimate self;
  Estimate cumulative;
  std::vector<AnnotatedLine> lines;
};

struct SourceListing {
  Metric metric = Metric::inuse_space;
  std::vector<AnnotatedFunction> functions;  ///< Largest first.
  std::vector<std::string> warnings;
  std::vector<Warning> warning_details = {};
};

/// One call instruction that leads to allocations. Its self values are those that no deeper call is charged with.
struct AnnotatedCall {
  std::string function;
  std::string file;
  unsigned line = 0;
  std::string module;
  std::uint64_t offset = 0;   ///< In the module's file. If it could not be decoded, that of the instruction after it.
  std::uint64_t address = 0;  ///< As objdump shows it; 0 if it could not be decoded.
  std::string instruction;    ///< Empty if it could not be decoded.
  Estimate objects;
  Estimate bytes;
  Estimate cumulative_objects;
  Estimate cumulative_bytes;
};

struct CallListing {
  Metric metric = Metric::inuse_space;
  std::vector<AnnotatedCall> calls;
  std::vector<std::string> warnings;
  std::vector<Warning> warning_details = {};
};

/// Both throw `Error` if no function in the profile matches.
JEHEAP_API SourceListing annotate_source(const Profile& profile, const AnnotateOptions& options = {});
/// Decodes x86 and aarch64, with Capstone, which is loaded at the first call.
JEHEAP_API CallListing annotate_calls(const Profile& profile, const AnnotateOptions& options = {});

/// As those in <jeheap/report.hpp>.
JEHEAP_API std::string to_text(const SourceListing& listing, const TextOptions& options = {});
JEHEAP_API std::string to_text(const CallListing& listing, const TextOptions& options = {});
JEHEAP_API std::string to_json(const SourceListing& listing);
JEHEAP_API std::string to_json(const CallListing& listing);

}  // namespace v1
}  // namespace jeheap
