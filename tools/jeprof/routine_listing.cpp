#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "annotate/routines.hpp"
#include "annotate/source_files.hpp"
#include "jeprof/selection.hpp"

namespace jeheap::jeprof {

using namespace detail;

namespace {

constexpr unsigned margin_lines = 5;

// Source keeps its tabs, as in jeprof.
std::string source_text(std::string_view line) {
  std::string text;
  while (contains(line, "\t")) text += printable(take_until(line, '\t')) + '\t';
  return text + printable(line);
}

class Lister {
 public:
  Lister(const Selection& selection, Warnings& warnings) : selection_(selection), warnings_(warnings) {
    for (const Selection::Stack& stack : selection.stacks()) {
      sums_.add(stack.locations, stack.amount);
      total_ += stack.amount.net();
    }
  }

  [[nodiscard]] std::vector<LocationId> locations_in(const NamePredicate& wanted) const {
    std::vector<LocationId> locations;
    for (const LocationId location : sums_.rows.ids()) {
      if (sums_.rows[location].cumulative.net() != 0 && wanted(selection_.labels(location).back().full_name))
        locations.push_back(location);
    }
    return locations;
  }

  [[nodiscard]] std::string name_of(const Routine& routine) const {
    const auto call =
        std::ranges::find_if(routine.instructions, [](const Instruction& one) { return !one.returns.empty(); });
    return call == routine.instructions.end() ? "" : selection_.labels(call->returns[0]).back().name;
  }

  std::string source(const Routine& routine) {
    const auto first =
        std::ranges::find_if(routine.instructions, [](const Instruction& one) { return one.outer_line != 0; });
    if (first == routine.instructions.end() || files_.lines(first->outer_file).empty()) {
      if (first == routine.instructions.end())
        warnings_.add("no_lines", {{"function", name_of(routine)}});
      else
        warnings_.add("source_unreadable", {{"file", first->outer_file}});
      return {};
    }
    std::map<unsigned, RowSums> lines;
    RowSums whole;
    for (const Instruction& instruction : routine.instructions) {
      lines[instruction.outer_file == first->outer_file && instruction.outer_line != 0 ? instruction.outer_line
                                                                                       : first->outer_line] +=
          cost_of(instruction);
      whole += cost_of(instruction);
    }
    const std::vector<std::string>& text = files_.lines(first->outer_file);
    const unsigned start = lines.begin()->first;
    const unsigned end = lines.rbegin()->first;
    std::string result =
        fmt::format("ROUTINE ====================== {} in {}\n{:>6} {:>6} Total {} (flat / cumulative)\n",
                    name_of(routine), printable(first->outer_file), selection_.figure(whole.self.net()),
                    selection_.figure(whole.cumulative.net()), selection_.unit());
    for (unsigned number = start > margin_lines ? start - margin_lines : 1;
         number <= end + margin_lines && number <= text.size(); ++number) {
      result += fmt::format("{}{} {:4}: {}\n{}", number == start ? "---\n" : "", columns(lines[number]), number,
                            source_text(text[number - 1]), number == end ? "---\n" : "");
    }
    return result;
  }

  std::string instructions(const Routine& routine) {
    std::string body;
    RowSums whole;
    const std::vector<Instruction>& all = routine.instructions;
    for (std::size_t from = 0, to = 0; from < all.size(); from = to) {
      if (from == 0 || all[from].file != all[from - 1].file)
        body += fmt::format("-------------------- {}\n", printable(all[from].file.empty() ? "??" : all[from].file));
      std::string code;
      RowSums of_line;
      for (; to < all.size() && all[to].line == all[from].line && all[to].file == all[from].file; ++to) {
        of_line += cost_of(all[to]);
        code += fmt::format("{}    {:8x}: {}\n", columns(cost_of(all[to])), all[to].address, printable(all[to].text));
      }
      if (const auto& text = files_.lines(all[from].file); all[from].line != 0 && all[from].line <= text.size()) {
        body += fmt::format("{} {:5}: {}\n", columns(of_line), all[from].line,
                            source_text(trim_left(text[all[from].line - 1])));
      }
      body += code;
      whole += of_line;
    }
    return fmt::format("ROUTINE ====================== {}\n{:>6} {:>6} {} (flat, cumulative) {} of total\n{}",
                       name_of(routine), selection_.figure(whole.self.net()), selection_.figure(whole.cumulative.net()),
                       selection_.unit(), percent(whole.cumulative.net(), total_), body);
  }

 private:
  [[nodiscard]] RowSums cost_of(const Instruction& instruction) const {
    RowSums cost;
    for (const LocationId location : instruction.returns) cost += sums_.rows[location];
    return cost;
  }

  [[nodiscard]] std::string columns(const RowSums& cost) const {
    const auto cell = [&](double value) { return value == 0 ? "." : selection_.figure(value); };
    return fmt::format("{:>6} {:>6}", cell(cost.self.net()), cell(cost.cumulative.net()));
  }

  const Selection& selection_;
  Warnings& warnings_;
  SelfAndCumulative<LocationId> sums_;
  double total_ = 0;
  SourceFiles files_;
};

}  // namespace

std::string routines(const Profile& profile, const Options& options, const NamePredicate& wanted, bool instructions,
                     const SymbolizerOptions& symbols, Warnings& warnings) {
  const Selection selection(profile, options);
  Lister lister(selection, warnings);
  std::vector<Routine> found = decode_routines(selection.data(), lister.locations_in(wanted), symbols, true, warnings);
  std::erase_if(found, [&](const Routine& routine) { return lister.name_of(routine).empty(); });
  std::ranges::stable_sort(found, {}, [&](const Routine& routine) { return lister.name_of(routine); });
  std::string result;
  for (const Routine& routine : found) result += instructions ? lister.instructions(routine) : lister.source(routine);
  return result;
}

}  // namespace jeheap::jeprof
