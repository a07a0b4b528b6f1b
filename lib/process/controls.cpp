#include "process/controls.hpp"

#include <set>

#include "base/text.hpp"

namespace jeheap::detail {
namespace {

using namespace std::string_view_literals;

// These are of jemalloc's ctl_named_node_t.
constexpr std::size_t node_size = 40;
constexpr std::size_t name_at = 8;
constexpr std::size_t child_count_at = 16;
constexpr std::size_t children_at = 24;
constexpr std::size_t handler_at = 32;

constexpr std::size_t most_siblings = 256;
constexpr std::size_t longest_name = 64;

bool is_of_variable(const CodeReference& one, const TargetModule& module) {
  return one.use != CodeReference::Use::calls && module.has_variable_at(one.address);
}

}  // namespace

// The top level has always begun with `version` and `epoch`.
std::optional<Controls> Controls::in(const TargetModule& module) {
  const std::vector<std::uint64_t> names = module.find_text("epoch\0"sv);
  if (names.empty()) return std::nullopt;
  for (const TargetModule::Segment& segment : module.segments) {
    // Pointers are among the constants only in a program that cannot be moved.
    if (!segment.writable && module.bias != 0) continue;
    const std::string_view bytes = module.content(segment);
    for (std::size_t at = -segment.range.start % word_size + node_size; at < bytes.size(); at += word_size) {
      const std::uint64_t word = field_at(bytes, at);
      if (word < names.front() || word > names.back() || !std::ranges::binary_search(names, word)) continue;
      const Controls found(module, segment.range.start + at - name_at - node_size);
      // A core may have the tree, and lack the code.
      const std::uint64_t handler = found.handler_of("version");
      if (module.has_code_at(handler) && !module.bytes_at(handler, 1).empty() && found.has("arenas.narenas"))
        return found;
    }
  }
  return std::nullopt;
}

std::string Controls::node_of(std::string_view name) const {
  std::string node;
  for (std::uint64_t first = root_, count = most_siblings; !name.empty();) {
    const std::string_view part = take_until(name, '.');
    const std::string siblings = module_->bytes_at(first, std::min<std::uint64_t>(count, most_siblings) * node_size);
    std::size_t at = 0;
    for (; at < siblings.size() && module_->text_at(field_at(siblings, at + name_at), longest_name) != part;
         at += node_size) {
      if (siblings[at] != 1) return {};
    }
    if (at >= siblings.size()) return {};
    node = siblings.substr(at, node_size);
    first = field_at(node, children_at);
    count = field_at<std::uint32_t>(node, child_count_at);
  }
  return node;
}

std::uint64_t Controls::handler_of(std::string_view name) const { return field_at(node_of(name), handler_at); }

std::vector<CodeReference> Controls::references_of(std::uint64_t function) const {
  constexpr std::uint64_t longest_function = 4096;
  constexpr std::uint64_t usual_handler = 128;
  const Range known = module_->function_at(function);
  return references_in(*module_, {function, known.empty() ? function + usual_handler
                                                          : std::min(known.end, function + longest_function)});
}

std::uint64_t Controls::variable(std::string_view name) const {
  for (const CodeReference& one : references_of(handler_of(name))) {
    if (is_of_variable(one, *module_)) return one.address;
  }
  return 0;
}

std::uint64_t Controls::switch_variable(std::string_view name) const {
  std::vector<CodeReference> all = references_of(handler_of(name));
  for (const CodeReference& call : std::vector(all)) {
    if (call.use == CodeReference::Use::calls && module_->function_at(call.address).start == call.address)
      std::ranges::copy(references_of(call.address), std::back_inserter(all));
  }
  std::set<std::uint64_t> loaded;
  for (const CodeReference& one : all) {
    if (one.use == CodeReference::Use::loads_byte && module_->has_variable_at(one.address)) loaded.insert(one.address);
  }
  loaded.erase(variable("opt.prof"));
  return loaded.size() == 1 ? *loaded.begin() : 0;
}

// The function that prints a line's counts uses two variables: that one, and the rate.
std::uint64_t Controls::unbias_variable(std::uint64_t nearby) const {
  constexpr std::uint64_t reach = 64U << 10U;
  const std::vector<std::uint64_t> formats = module_->find_text("%lu: %lu [%lu: %lu]\0"sv);
  const TargetModule::Segment* const segment = module_->segment_at(nearby);
  if (segment == nullptr) return 0;
  const Range around = Range{nearby - std::min(nearby, reach), nearby + reach}.within(segment->range);
  for (const CodeReference& printing : references_in(*module_, around)) {
    if (std::ranges::count(formats, printing.address) == 0) continue;
    std::set<std::uint64_t> used;
    for (const CodeReference& one : references_of(module_->function_at(printing.instruction).start)) {
      if (is_of_variable(one, *module_)) used.insert(one.address);
    }
    used.erase(variable("prof.lg_sample"));
    if (used.size() == 1) return *used.begin();
  }
  return 0;
}

std::string Controls::version() const {
  for (const CodeReference& one : references_of(handler_of("version"))) {
    const std::string text = module_->text_at(one.address, longest_name);
    if (text.size() > 3 && is_digit(text[0]) && text[1] == '.') return printable(text.substr(0, text.find('-')));
  }
  return {};
}

}  // namespace jeheap::detail
