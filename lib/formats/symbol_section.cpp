#include "formats/symbol_section.hpp"

#include <algorithm>
#include <vector>

#include "model/frames/short_name.hpp"

namespace jeheap::detail {
namespace {

// Inline frames are joined by `--`, outermost first. That is also the end of `operator--`.
std::vector<std::string_view> split_inline_frames(std::string_view text) {
  std::vector<std::string_view> names;
  for (std::size_t from = 0;;) {
    const std::size_t at = text.find("--", from);
    if (at == std::string_view::npos) break;
    if (text.substr(0, at).ends_with("operator")) {
      from = at + 2;
      continue;
    }
    names.push_back(text.substr(0, at));
    text.remove_prefix(at + 2);
    from = 0;
  }
  names.push_back(text);
  std::ranges::reverse(names);
  return names;
}

bool is_placeholder(std::string_view name) { return name.empty() || name == "??" || name.starts_with("0x"); }

}  // namespace

void SymbolSection::read(Lines& lines) {
  while (lines.next() && !lines.line().starts_with("heap")) {
    std::string_view line = lines.line();
    const std::string_view key = take_word(line);
    if (const auto address = key.starts_with("0x") ? to_number(key, 16) : std::nullopt) names_[*address] = trim(line);
  }
}

void SymbolSection::apply(ProfileBuilder& builder, const std::function<std::uint64_t(LocationId)>& address_of) const {
  if (names_.empty()) return;
  std::vector<Frame> frames;
  for (const LocationId id : builder.data.locations.ids()) {
    // Producers differ on which addresses they step back. No two calls are one byte apart, so either key is safe.
    auto found = names_.find(address_of(id) - 1);
    if (found == names_.end()) found = names_.find(address_of(id));
    if (found == names_.end()) continue;
    frames.clear();
    for (const std::string_view name : split_inline_frames(found->second)) {
      if (!is_placeholder(name)) frames.push_back({builder.function(short_name(name), name, {}), {}, 0});
    }
    builder.data.locations[id].chain = builder.chain(frames);
  }
}

}  // namespace jeheap::detail
