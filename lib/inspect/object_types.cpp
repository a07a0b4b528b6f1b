#include "inspect/object_types.hpp"

#include <limits>

#include "base/text.hpp"

namespace jeheap::detail {

ObjectTypes::ObjectTypes(const Target& target, const TargetModules& modules) : target_(target), modules_(modules) {
  for (const TargetModule& module : modules) {
    for (const TargetModule::Segment& segment : module.segments) {
      const std::uint64_t first = segment.stored.start >> region_bits;
      for (std::uint64_t i = 0; i < may_have_module_.size() && first + i <= segment.stored.end >> region_bits; ++i)
        may_have_module_[(first + i) % may_have_module_.size()] = true;
    }
  }
}

ObjectTypes::TypeId ObjectTypes::type_of(std::string_view object) {
  constexpr std::size_t words_tried = 4;
  for (std::size_t at = 0; at < words_tried * word_size; at += word_size) {
    const std::uint64_t word = field_at(object, at);
    if (word % word_size != 0 || word < smallest_page ||
        !may_have_module_[(word >> region_bits) % may_have_module_.size()])
      continue;
    auto known = known_.find(word);
    if (known == known_.end() && module_at(modules_, word) == nullptr) continue;
    if (known == known_.end()) known = known_.emplace(word, examine(word)).first;
    if (known->second != no_type) return known->second;
  }
  return no_type;
}

// A vtable pointer leads to the virtual functions. Before those are the type's record, and the distance to the start
// of the whole object.
ObjectTypes::TypeId ObjectTypes::examine(std::uint64_t address) {
  constexpr std::size_t longest_name = 2048;
  const auto bytes_at = [this](std::uint64_t start, std::size_t size) {
    const TargetModule* const module = module_at(modules_, start);
    return module != nullptr ? module->bytes_at(start, size) : "";
  };
  const std::string words = bytes_at(address - 2 * word_size, 3 * word_size);
  const std::uint64_t function = field_at(words, 2 * word_size);
  const TargetModule* const home = module_at(modules_, function);
  if (field_at(words, 0) != 0 || home == nullptr || !home->has_code_at(function) ||
      vtables_.size() == std::numeric_limits<TypeId>::max())
    return no_type;
  const std::uint64_t record = field_at(words, word_size);
  std::string name = bytes_at(field_at(bytes_at(record + word_size, word_size), 0), longest_name);
  if (record != 0 && name.empty()) return no_type;
  // GCC marks a type that is local to its file with a star.
  vtables_.push_back({address, name.substr(0, name.find('\0')).substr(name.starts_with('*') ? 1 : 0)});
  return static_cast<TypeId>(vtables_.size() - 1);
}

std::string type_named_by(std::string_view demangled) {
  if (!consume(demangled, "vtable for ") && !consume(demangled, "typeinfo name for ")) return {};
  if (!consume(demangled, "std::_Sp_counted_ptr_inplace<") && !consume(demangled, "std::__1::__shared_ptr_emplace<"))
    return std::string(demangled);
  std::size_t end = 0;
  for (int depth = 0; end < demangled.size() && (depth != 0 || demangled[end] != ','); ++end)
    depth += contains("<(", demangled.substr(end, 1)) ? 1 : contains(">)", demangled.substr(end, 1)) ? -1 : 0;
  return std::string(demangled.substr(0, end));
}

}  // namespace jeheap::detail
