#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <jeheap/process.hpp>
#include <set>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/arguments.hpp"
#include "cli/fetch.hpp"
#include "cli/pattern.hpp"
#include "cli/terminal.hpp"
#include "formats/memory_map.hpp"
#include "formats/symbol_section.hpp"
#include "session.hpp"

namespace jeheap::jeprof {

using namespace detail;
namespace fs = std::filesystem;

namespace {

constexpr LoadOptions as_jeprof = {.scale_first_sample = true};

constexpr std::size_t max_bytes = LoadOptions().max_bytes;

bool is_remote(const std::string& operand) {
  return tool::is_url(operand) ||
         (!fs::exists(operand, no_throw()) && contains(operand.substr(0, operand.find('/')), ":"));
}

// As jeprof does, it asks the service for the names, so that no binary is needed here.
Profile fetch_profile(const std::string& operand) {
  std::string root = tool::is_url(operand) ? operand : "http://" + operand;
  if (const std::size_t page = root.rfind("/pprof/"); page != std::string::npos) {
    if (root.substr(page) != "/pprof/heap")
      fail(ErrorCode::unsupported, "{}: only heap profiles can be read. Use /pprof/heap.", tool::public_url(root));
    root.resize(page);
  }
  if (root.ends_with('/')) root.pop_back();
  const std::string url = root + "/pprof/heap";
  detail::ProfileBuilder builder;
  const ProfileData& data = builder.data =
      data_of(parse(tool::fetch(url, max_bytes), tool::public_url(url), as_jeprof));
  const AddressSpace space(data);
  std::set<std::string> calls;
  for (const LocationId id : data.locations.ids()) {
    if (data.locations[id].chain == ChainId{}) calls.insert(fmt::format("{:#x}", space.address(id) - 1));
  }
  try {
    const std::string names =
        calls.empty() ? "" : tool::fetch(root + "/pprof/symbol", max_bytes, fmt::format("{}", fmt::join(calls, "+")));
    Lines lines(names, url);
    SymbolSection symbols;
    symbols.read(lines);
    symbols.apply(builder, [&](LocationId id) { return space.address(id); });
    infer_symbol_status(builder.data);
  } catch (const Error& error) {
    tool::print_warnings({fmt::format("the service gave no names, so local files are used. {}", error.what())});
  }
  return to_profile(std::move(builder.data));
}

Profile read_operand(const std::string& operand) {
  if (is_remote(operand)) return fetch_profile(operand);
  tool::print_plain_error(fmt::format("Using local file {}.\n", printable(operand)));
  return is_process(operand) ? load_process(operand) : load(operand, as_jeprof);
}

SymbolizerOptions symbol_options(const Flags& flags) {
  SymbolizerOptions symbols = tool::default_arguments().symbols;
  if (flags.has("add_lib")) symbols.binaries.emplace_back(flags.value("add_lib"));
  return symbols;
}

void add_prefixed_libraries(const Flags& flags, const Profile& profile, SymbolizerOptions& symbols) {
  const std::string prefixes = flags.value("lib_prefix");
  for (const fs::path prefix : Split(prefixes, ',')) {
    for (const ModuleInfo& module : profile.modules()) {
      // jeprof also tries the path with its leading directories dropped, one by one.
      for (std::string_view tail = module.path; contains(tail, "/");) {
        take_until(tail, '/');
        if (!is_elf_file(prefix / tail)) continue;
        symbols.binaries.push_back(prefix / tail);
        break;
      }
    }
  }
}

Options options_from(const Flags& flags) {
  Options options;
  const std::string metric = flags.one_of("inuse_space inuse_objects alloc_space alloc_objects");
  for (const Metric one : {Metric::inuse_objects, Metric::alloc_space, Metric::alloc_objects}) {
    if (metric == to_string(one)) options.metric = one;
  }
  const std::string grain = flags.one_of("functions lines addresses files");
  if (!grain.empty()) options.grain = grains().at(grain);
  options.cumulative = flags.has("cum");
  options.show_bytes = flags.has("show_bytes");
  options.drop_negative = flags.has("drop_negative");
  options.heapcheck = flags.has("heapcheck");
  for (const auto& [name, target] : {std::pair{"focus", &options.focus},
                                     {"ignore", &options.ignore},
                                     {"retain", &options.retain},
                                     {"exclude", &options.exclude}}) {
    if (!flags.value(name).empty()) *target = tool::compile_pattern(flags.value(name));
  }
  options.graph.nodes = static_cast<std::size_t>(flags.number("nodecount", 80));
  options.graph.degree = static_cast<std::size_t>(flags.number("maxdegree", 8));
  options.graph.node_share = flags.number("nodefraction", 0.005);
  options.graph.edge_share = flags.number("edgefraction", 0.001);
  return options;
}

}  // namespace

Session open_session(const Flags& flags) {
  Options options = options_from(flags);
  SymbolizerOptions symbols = symbol_options(flags);
  std::vector<std::string> operands = flags.operands();
  if (!operands.empty() && is_elf_file(operands[0])) {
    options.program = operands[0];
    symbols.binaries.emplace_back(operands[0]);
    tool::print_plain_error(fmt::format("Using local file {}.\n", printable(operands[0])));
    operands.erase(operands.begin());
  }
  if (operands.empty()) fail(ErrorCode::invalid_argument, "Did not specify profile file. See --help.");

  Profile profile = read_operand(operands[0]);
  if (operands.size() > 1) {
    Merger merger;
    merger.add(profile);
    for (std::size_t i = 1; i < operands.size(); ++i) merger.add(read_operand(operands[i]));
    profile = merger.sum();
  }
  add_prefixed_libraries(flags, profile, symbols);
  Symbolizer symbolizer(symbols);
  profile = symbolizer.symbolize(profile);
  if (const std::string base = flags.value("base"); !base.empty())
    profile = diff(symbolizer.symbolize(is_remote(base) ? fetch_profile(base) : load(base, as_jeprof)), profile);
  if (options.program.empty() && !profile.modules().empty()) options.program = profile.modules().front().path;
  tool::print_warnings(top(profile, {.metric = options.metric, .limit = 1}).warnings);
  std::vector<std::string> inputs = flags.operands();
  inputs.push_back(flags.value("base"));
  return {profile, std::move(options), std::move(symbols), flags.value("scale"), std::move(inputs)};
}

void name_addresses_from_input(const Flags& flags) {
  if (flags.operands().empty()) fail(ErrorCode::invalid_argument, "Did not specify program. See --help.");
  const Buffer input = read_all(STDIN_FILENO, "standard input", max_bytes);
  std::vector<std::uint64_t> addresses;
  std::string maps;
  for (const std::string_view line : Split(input.view(), '\n')) {
    const std::size_t at = line.find("0x");
    if (at == std::string_view::npos)
      (maps += line) += '\n';
    else
      std::from_chars(line.data() + at + 2, line.data() + line.size(), addresses.emplace_back(), 16);
  }
  SymbolizerOptions symbols = symbol_options(flags);
  symbols.binaries.emplace_back(flags.operands()[0]);
  for (const std::string& name : names_at(addresses, maps, symbols)) tool::print(name + '\n');
}

}  // namespace jeheap::jeprof
