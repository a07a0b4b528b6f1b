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

/// By place in the module, or largest first in objects or in bytes.
enum class CallOrder { offset, count, bytes };

/// Which functions to list, and where their source and code are.
struct AnnotateOptions {
  /// Which functions to list. Empty lists all.
  NamePredicate function = {};
  /// Its metric and filters apply. Its limit is of functions, or of calls.
  Query query = {};
  /// A source path that starts with the first of a pair is read from the second instead.
  std::vector<std::pair<std::filesystem::path, std::filesystem::path>> source_map = {};
  CallOrder order = CallOrder::offset;  ///< For `annotate_calls`.
  /// Where to find the code for `annotate_calls`.
  SymbolizerOptions symbols = {};
};

/// One line of source, and the memory that it allocated.
struct AnnotatedLine {
  unsigned number = 0;  ///< From 1.
  std::string text;     ///< Empty if the file cannot be read.
  Estimate self;        ///< Allocated on this line.
  Estimate cumulative;  ///< Allocated on it, or in anything that it calls.
};

/// One function's lines that hold memory, with a few around each.
struct AnnotatedFunction {
  std::string name;                  ///< As in `TopRow`.
  std::string file;                  ///< Its source file.
  Estimate self;                     ///< Allocated in the function itself.
  Estimate cumulative;               ///< Allocated in it, or in anything that it calls.
  std::vector<AnnotatedLine> lines;  ///< In order.
};

/// Source code, with the memory beside each line.
struct SourceListing {
  Metric metric = Metric::inuse_space;        ///< What the figures count.
  std::vector<AnnotatedFunction> functions;   ///< Largest first.
  std::vector<std::string> warnings;          ///< As in `Profile::warnings`.
  std::vector<Warning> warning_details = {};  ///< The same, each with its code.
};

/// One call instruction that leads to allocations. Its self values are those that no deeper call is charged with.
struct AnnotatedCall {
  std::string function;         ///< The function that makes the call.
  std::string file;             ///< Its source file; empty if unknown.
  unsigned line = 0;            ///< The line in `file`.
  std::string module;           ///< The program or library that holds it.
  std::uint64_t offset = 0;     ///< In the module's file. If it could not be decoded, that of the instruction after it.
  std::uint64_t address = 0;    ///< As objdump shows it; 0 if it could not be decoded.
  std::string instruction;      ///< Empty if it could not be decoded.
  Estimate objects;             ///< Its self value in objects.
  Estimate bytes;               ///< Its self value in bytes.
  Estimate cumulative_objects;  ///< With all that it leads to.
  Estimate cumulative_bytes;    ///< The same in bytes.
};

/// Call instructions, with the memory that each leads to.
struct CallListing {
  Metric metric = Metric::inuse_space;        ///< It says whether the figures are of live objects.
  std::vector<AnnotatedCall> calls;           ///< In the order of `AnnotateOptions::order`.
  std::vector<std::string> warnings;          ///< As in `Profile::warnings`.
  std::vector<Warning> warning_details = {};  ///< The same, each with its code.
};

/// Both throw `Error` if no function in the profile matches.
JEHEAP_API SourceListing annotate_source(const Profile& profile, const AnnotateOptions& options = {});
/// Decodes x86 and aarch64, with Capstone, which is loaded at the first call.
JEHEAP_API CallListing annotate_calls(const Profile& profile, const AnnotateOptions& options = {});

/// As those in <jeheap/report.hpp>.
JEHEAP_API std::string to_text(const SourceListing& listing, const TextOptions& options = {});
/// A table of calls.
JEHEAP_API std::string to_text(const CallListing& listing, const TextOptions& options = {});
/// As `jeheap annotate --json` prints it.
JEHEAP_API std::string to_json(const SourceListing& listing);
/// The same for calls.
JEHEAP_API std::string to_json(const CallListing& listing);

}  // namespace v1
}  // namespace jeheap
