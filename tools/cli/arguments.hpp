#pragma once

#include <cstddef>
#include <filesystem>
#include <jeheap/annotate.hpp>
#include <jeheap/process.hpp>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "launch/launch.hpp"

namespace jeheap::tool {

constexpr int exit_limit_passed = 1;
constexpr int exit_bad_input = 2;
// As a shell has them.
constexpr int exit_cannot_run = 126;
constexpr int exit_not_found = 127;

/// The command line, checked. Each command reads the part that it has flags for.
struct Arguments {
  int (*command)(const Arguments&) = nullptr;
  std::vector<std::string> inputs;

  std::string output;

  InputOptions reading;

  SymbolizerOptions symbols;

  bool no_symbolize = false;
  ProcessOptions process;
  std::optional<std::size_t> count;

  bool metric_given = false;
  Query query;
  std::optional<bool> hide_wrappers;      ///< If a flag said.
  std::vector<std::string> filter_notes;  ///< For the page, such as `filtered by --focus parse`.
  bool json = false;
  std::optional<double> fail_above;

  bool sum = false;
  std::optional<double> divide_by;

  std::string format;
  std::string title;

  std::string run_directory;
  detail::LaunchOptions launch;
  std::filesystem::path maps_from;

  AnnotateOptions annotation;
  bool instructions = false;

  std::filesystem::path executable;
  bool demangle = false;
  std::optional<std::uint64_t> pid;
};

/// Before any flag: every core, the user's cache, and debuginfod if the environment names a server.
Arguments default_arguments();

/// `Arguments::process`, with the places of binaries.
ProcessOptions process_options(const Arguments& arguments);

/// The arguments, or the exit code if help or an error has been printed.
std::variant<Arguments, int> parse_arguments(std::vector<std::string> words);

}  // namespace jeheap::tool
