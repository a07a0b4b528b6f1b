#include "flags.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"

namespace jeheap::jeprof {

using namespace detail;

namespace {

constexpr std::string_view switches =
    "help version cum functions lines addresses files text callgrind symbols gv evince web dot ps pdf svg gif raw "
    "collapsed interactive heapcheck inuse_space inuse_objects alloc_space alloc_objects show_bytes drop_negative "
    "total_delay contentions mean_delay test debug debug-syms-by-id";
constexpr std::string_view with_values =
    "base seconds add_lib lib_prefix list disasm nodecount nodefraction edgefraction maxdegree focus thread ignore "
    "scale "
    "retain exclude tools test_stride";

struct Spelling {
  std::string_view name;
  bool takes_value;
  bool negated;
};

Spelling resolve(std::string typed) {
  std::ranges::transform(typed, typed.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  std::map<std::string, Spelling> candidates;
  for (const bool takes_value : {false, true}) {
    for (std::string_view rest = takes_value ? with_values : switches; !rest.empty();) {
      const std::string_view name = take_word(rest);
      for (const std::string_view prefix : {"", "no", "no-"}) {
        const std::string spelt = fmt::format("{}{}", prefix, name);
        if ((takes_value && !prefix.empty()) || !spelt.starts_with(typed)) continue;
        if (spelt == typed) return {name, takes_value, !prefix.empty()};
        candidates.emplace(spelt, Spelling{name, takes_value, !prefix.empty()});
      }
    }
  }
  if (candidates.size() == 1) return candidates.begin()->second;
  if (candidates.empty()) fail(ErrorCode::invalid_argument, "Unknown option: {}. See --help.", typed);
  const std::vector<std::string> names = transformed(candidates, [](const auto& one) { return one.first; });
  fail(ErrorCode::invalid_argument, "Option {} is ambiguous ({}).", typed, fmt::join(names, ", "));
}

}  // namespace

Flags::Flags(const std::vector<std::string>& words) {
  bool flags_ended = false;
  for (std::size_t i = 0; i < words.size(); ++i) {
    std::string_view word = words[i];
    if (flags_ended || word.size() < 2 || !consume(word, "-")) {
      operands_.push_back(words[i]);
      continue;
    }
    consume(word, "-");
    flags_ended = word.empty();
    if (flags_ended) continue;
    const bool joined = contains(word, "=");
    const Spelling flag = resolve(std::string(take_until(word, '=')));
    if (joined && !flag.takes_value)
      fail(ErrorCode::invalid_argument, "Option {} does not take an argument.", flag.name);
    if (flag.takes_value && (joined ? word.empty() : ++i == words.size()))
      fail(ErrorCode::invalid_argument, "Option {} requires an argument.", flag.name);
    if (flag.negated)
      values_.erase(std::string(flag.name));
    else
      values_[std::string(flag.name)] = flag.takes_value && !joined ? std::string_view(words[i]) : word;
  }
}

double Flags::number(std::string_view name, double otherwise) const {
  if (!has(name)) return otherwise;
  const std::string text = value(name);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || *end != '\0' || !(number >= 0 && number < 1e15)) {
    fail(ErrorCode::invalid_argument, "Value \"{}\" invalid for option {} (number expected).", text, name);
  }
  return number;
}

std::string Flags::one_of(std::string_view names) const {
  std::string found;
  while (!names.empty()) {
    const std::string_view name = take_word(names);
    if (has(name) && !found.empty()) fail(ErrorCode::invalid_argument, "Give only one of --{} and --{}.", found, name);
    if (has(name)) found = name;
  }
  return found;
}

std::string_view usage() {
  return R"(Usage: jeprof [OPTIONS] PROGRAM DUMP...    several dumps are summed
       jeprof [OPTIONS] DUMP...            the program may be left out
       jeprof [OPTIONS] HOST:PORT[/pprof/heap]
       jeprof --symbols PROGRAM            names the addresses on standard input

This is jeheap, answering to jeprof's command line. `jeheap --help` has more.

Output      --text --collapsed --callgrind --raw --dot --svg --pdf --ps --gif
            --web --gv --evince --list=RE --disasm=RE --interactive
Rows        --functions --lines --addresses --files --cum
Metric      --inuse_space --inuse_objects --alloc_space --alloc_objects --show_bytes
Difference  --base=DUMP --drop_negative
Filters     --focus=RE --ignore=RE --retain=RE --exclude=RE --thread=N|*
Graphs      --nodecount=80 --nodefraction=.005 --edgefraction=.001 --maxdegree=8 --heapcheck --scale=N
Symbols     --add_lib=FILE --lib_prefix=DIR[,DIR...]
Not needed  --tools --debug-syms-by-id --seconds
)";
}

}  // namespace jeheap::jeprof
