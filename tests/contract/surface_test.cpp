// What is public stays. These lists only grow, and a new line in one is a promise.

#include <catch2/catch.hpp>
#include <regex>
#include <set>

#include "support/fixtures.hpp"

using namespace test;

namespace {

std::string lines_of(const std::set<std::string>& lines) { return join({lines.begin(), lines.end()}) + '\n'; }

// Each release's additions are in a file of their own, such as flags-1.1.txt, so that no list is ever edited.
void check_frozen(std::set<std::string> now, const std::string& name) {
  Words listed;
  for (const fs::path& file : files_in(source_file("tests/frozen"), ".txt")) {
    if (file.filename().native().starts_with(name)) listed = listed + split(read_file(file), '\n');
  }
  for (const std::string& line : listed) {
    INFO("this is public, and is gone: " << line);
    CHECK(now.erase(line) == 1);
  }
  const fs::path actual = write_file(built_file("new-" + name + ".txt"), lines_of(now));
  INFO("if every addition is meant to last, add " << actual << " to the next release's list in tests/frozen");
  CHECK(now.empty());
}

Words needed_by(const fs::path& file) {
  Words needed;
  for (const std::string& line : split(must_run({"objdump", "-p", built_file(file)}), '\n')) {
    if (contains(line, "NEEDED") && !contains(line, "ld-linux")) needed.push_back(split(split(line).back(), '.')[0]);
  }
  std::ranges::sort(needed);
  return needed;
}

}  // namespace

TEST_CASE("the libraries export these symbols and no others") {
  std::set<std::string> symbols;
  for (const std::string library : {"libjeheap.so", "libjeheap-symbolize.so", "preload/libjeheap-preload.so"}) {
    for (const std::string& line :
         split(must_run({"nm", "-DC", "--defined-only", "-j", built_file("lib/" + library)}), '\n')) {
      const std::string symbol = replaced(
          line, "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >", "std::string");
      symbols.insert(library + ' ' + replaced(symbol, "jeheap::v1::", ""));
    }
  }
  check_frozen(symbols, "symbols");
}

TEST_CASE("the core needs only fmt and zlib, and the preload library only the C library") {
  CHECK(needed_by("lib/libjeheap.so") == Words{"libc", "libfmt", "libgcc_s", "libm", "libstdc++", "libz"});
  CHECK(needed_by("lib/preload/libjeheap-preload.so") == Words{"libc", "libm"});
}

TEST_CASE("the commands take these flags, and the manuals and completions know each") {
  const std::string reference = read_file(source_file("docs/commands.md"));
  const Outcome manual = run({"man", "--warnings", "--nh", "-l", source_file("docs/jeheap.1")});
  CHECK(manual.err.empty());
  const std::string help = jeheap_tool({"--help"}).out;
  const Words lines = split(help.substr(help.find("Subcommands:\n") + 13), '\n');
  std::set<std::string> flags;
  for (auto line = lines.begin(); !line->empty(); ++line) {
    const std::string command = split(*line).at(2);
    CHECK_THAT(reference, Catch::Contains("`jeheap " + command));
    CHECK_THAT(manual.out, Catch::Contains("jeheap " + command));
    if (command == "jeprof") continue;
    const std::string usage = jeheap_tool({command, "--help"}).out;
    const std::regex flag("(?:\n  |,)(--?[a-zA-Z][a-z_-]*)(?: ([a-z_]+(?:\\|[a-zA-Z_:]+)+))?");
    for (std::sregex_iterator match(usage.begin(), usage.end(), flag), end; match != end; ++match) {
      CAPTURE(command, match->str(1));
      CHECK(contains(reference, match->str(1)));
      CHECK(contains(manual.out, match->str(1)));
      flags.insert(command + ' ' + match->str(1));
      for (const std::string& choice : split(match->str(2), '|'))
        flags.insert((command + ' ' + match->str(1) + ' ') += choice);
    }
  }
  check_frozen(flags, "flags");
}

TEST_CASE("bash and zsh complete commands, flags and their choices") {
  const Launch launch{.env = {{"PATH", built_file("tools").string() + ":/usr/bin:/bin"}, {"TERM", "dumb"}}};
  const auto in_bash = [&](const Words& words) {
    return must_run(
        Words{"bash", "-c", R"(. "$0"; COMP_WORDS=(jeheap "$@"); COMP_CWORD=$#; _jeheap; echo "${COMPREPLY[@]}")",
              source_file("tools/completion/jeheap.bash")} +
            words,
        launch);
  };
  CHECK(in_bash({"tr"}) == "trend trace\n");
  CHECK(in_bash({"diff", "--norm"}) == "--normalize\n");
  CHECK(in_bash({"top", "--by", "f"}) == "function file\n");
  CHECK(in_bash({"top", "--by", "p"}) == "process\n");
  CHECK(in_bash({"dump.heap", "--metric", "=", "inuse_o"}) == "inuse_objects\n");
  CHECK(in_bash({"run", "--", "prlimi"}) == "prlimit\n");

  // A real zsh on a terminal, in which Tab completes the line and Enter shows it.
  const TempDir dir;
  fs::copy(source_file("tools/completion/jeheap.zsh"), dir / "_jeheap");
  const std::string script = R"(zmodload zsh/zpty; zpty shell zsh -fi
    zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -u -D; accept() { print -r \"<\$BUFFER>\"; exit }; zle -N accept-line accept"
    zpty -w shell "$2"; zpty -r shell seen '*<jeheap*>*'; print -r "$seen")";
  for (const auto& [typed, line] : {std::pair{"jeheap life\t", "<jeheap lifetimes >"},
                                    {"jeheap diff --norm\t", "<jeheap diff --normalize >"},
                                    {"jeheap export --format call\t", "<jeheap export --format callgrind >"}}) {
    CHECK_THAT(must_run({"zsh", "-fc", script, "zsh", dir.path(), typed}, launch), Catch::Contains(line));
  }
}

TEST_CASE("each header compiles alone: as C++17 without exceptions under clang, and as C++20 under gcc") {
  Words command =
      split("-fsyntax-only -Wall -Wextra -Wpedantic -Wshadow -Werror -x c++ -I") + Words{source_file("include")};
  const TempDir dir;
  for (const fs::path& header : files_in(source_file("include/jeheap"))) {
    // The frameworks take long to compile, and each of their other headers begins with the one that it adds to.
    if (fs::exists(header.parent_path() / (header.stem().string() + "_lost.hpp"))) continue;
    command.push_back(write_file(dir / (header.filename().string() + ".cpp"),
                                 "#include <jeheap/" + header.filename().string() + ">\n"));
  }
  for (const char* compiler :
       {"g++ -std=c++20",
        "clang++-19 -std=c++17 -fno-exceptions -DDOCTEST_CONFIG_NO_EXCEPTIONS_BUT_WITH_ALL_ASSERTS"}) {
    const Outcome outcome = run(split(compiler) + command);
    INFO(outcome.err);
    CHECK(outcome.code == 0);
  }
}

TEST_CASE("the programs that stand for users' code, and the stored files, are as they were") {
  const Outcome outcome = run({"sha256sum", "--check", "--quiet", "frozen/checksums.txt", "frozen/checksums-1.1.txt"},
                              {.directory = source_file("tests")});
  INFO(outcome.out);
  CHECK(outcome.code == 0);
}
