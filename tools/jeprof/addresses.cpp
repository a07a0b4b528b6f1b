#include "base/text.hpp"
#include "formats/stack_profile.hpp"
#include "jeprof/outputs.hpp"
#include "model/data.hpp"

namespace jeheap::jeprof {

using namespace detail;

std::vector<std::string> names_at(const std::vector<std::uint64_t>& addresses, std::string_view maps,
                                  SymbolizerOptions symbols) {
  std::vector<std::string> names;
  const auto add = [&](std::string_view full_name) {
    names.push_back(full_name.empty() ? "??" : printable(shorten(full_name)));
  };
  if (!contains(maps, "-")) {
    for (const auto& frames : Symbolizer(symbols).lookup(symbols.binaries.back(), addresses))
      add(frames.empty() ? "" : frames.back().demangled);
    return names;
  }
  // These are any addresses, not return addresses, so they cannot show whether a file is the right one.
  symbols.ignore_mismatch = true;
  const Profile profile = Symbolizer(symbols).symbolize(profile_of_instructions(addresses, {std::string(maps)}));
  const ProfileData& data = data_of(profile);
  for (const detail::Sample& sample : data.samples) {
    const auto stack = data.stacks[sample.stack];
    const auto chain = data.chains[stack.empty() ? ChainId{} : data.locations[stack[0]].chain];
    add(chain.empty() ? "" : data.text(data.functions[chain.back().function].full_name));
  }
  return names;
}

}  // namespace jeheap::jeprof
