#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "flags.hpp"
#include "jeprof/outputs.hpp"

namespace jeheap::jeprof {

/// A profile that has been read and named, and how to show it.
struct Session {
  Profile profile;
  Options options;
  SymbolizerOptions symbols;
  std::string scale;
  std::vector<std::string> inputs;
};

/// Throws `Error`.
Session open_session(const Flags& flags);

/// Prints one kind of output, named as its flag is, or shows it in a viewer. Returns false if there was nothing to
/// draw.
bool show(const Session& session, std::string_view mode, const std::string& pattern);

/// Shows a text in a viewer, from a temporary file.
void open_in_viewer(std::vector<std::string> command, std::string_view content, std::string_view extension);

void run_prompt(const Session& session);
void name_addresses_from_input(const Flags& flags);

/// The whole of `jeheap jeprof`. It exits as jeprof does, with 1 for any failure.
int run(const std::vector<std::string>& words);

}  // namespace jeheap::jeprof
