#pragma once

#include <jeheap/symbolize.hpp>

#include "support/fixtures.hpp"

namespace test {

/// Builds tests/programs/holder.cpp in the directory. `compiler` is a command with its flags.
inline std::string build_holder(const TempDir& dir, const std::string& compiler = "g++ -O2 -g",
                                const std::string& name = "holder") {
  const Words words = split(compiler);
  fs::create_directories(fs::path(dir / name).parent_path());
  must_run(
      Words{words[0], "-c", program_source("holder.cpp"), "-o", "holder.o"} + Words(words.begin() + 1, words.end()),
      {.directory = dir.path()});
  must_run(Words{words[0], "holder.o", "-o", name} + Words(words.begin() + 1, words.end()), {.directory = dir.path()});
  return dir / name;
}

inline jeheap::Profile named(const std::string& dump, const jeheap::SymbolizerOptions& options = {}) {
  return jeheap::Symbolizer(options).symbolize(jeheap::load(dump));
}

inline std::string warnings_of(const jeheap::Profile& profile) { return join(jeheap::top(profile).warnings); }

}  // namespace test
