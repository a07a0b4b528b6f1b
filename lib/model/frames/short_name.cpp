#include "model/frames/short_name.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "model/frames/script_names.hpp"

namespace jeheap::detail {
namespace {

constexpr std::string_view anonymous = "(anonymous namespace)";
constexpr auto npos = std::string_view::npos;

bool is_word(char c) { return is_alnum(c) || c == '_' || c == '$'; }

bool is_rust_hash(std::string_view text) { return text.size() == 16 && to_number(text, 16).has_value(); }

// The size of the operator's sign at the front, which may look like brackets.
std::size_t operator_sign_size(std::string_view text) {
  constexpr std::array<std::string_view, 15> signs = {"<=>", "<<=", ">>=", "->*",  "()", "[]", "<<", ">>",
                                                      "<=",  ">=",  "->",  "\"\"", "<",  ">",  ","};
  for (const std::string_view sign : signs) {
    if (text.starts_with(sign)) return sign.size();
  }
  return std::min(text.find_first_not_of("+-*/%^&|~!="), text.size());
}

bool operator_at(std::string_view text, std::size_t at) {
  return text.substr(at).starts_with("operator") && (at == 0 || !is_word(text[at - 1])) &&
         (at + 8 == text.size() || !is_word(text[at + 8]));
}

// The demangler writes an expression as `(a)<(b)`. Only around a lone `>` does it put further parentheses.
std::size_t comparison_size(std::string_view text) {
  for (const std::string_view sign : {"<(", "<=(", ">=(", "<<(", ">>("}) {
    if (text.starts_with(sign)) return sign.size() - 1;
  }
  return 0;
}

// The position after the bracket that closes the one at `open`, or npos.
std::size_t skip_brackets(std::string_view text, std::size_t open) {
  int angles = 0;
  int others = 0;
  for (std::size_t at = open; at < text.size(); ++at) {
    const char c = text[at];
    if (c == 'o' && operator_at(text, at)) {
      at += 7 + operator_sign_size(text.substr(at + 8));
    } else if (c == '(' || c == '[' || c == '{') {
      ++others;
    } else if (c == ')' || c == ']' || c == '}') {
      --others;
    } else if (const std::size_t size =
                   at > open + 2 && text[at - 1] == ')' && text[at - 2] != '(' ? comparison_size(text.substr(at)) : 0) {
      at += size - 1;
    } else if (others == 0 && c == '<') {  // inside other brackets, < and > may be comparisons
      ++angles;
    } else if (others == 0 && c == '>' && text[at - 1] != '-') {
      --angles;
    }
    if (angles == 0 && others == 0) return at + 1;
  }
  return npos;
}

std::size_t skip_qualifiers(std::string_view text, std::size_t at) {
  std::string_view rest = text.substr(at);
  while (consume(rest, " const") || consume(rest, " volatile") || consume(rest, " &&") || consume(rest, " &")) {
  }
  return text.size() - rest.size();
}

// Rust writes a method of a trait as `<Type<T> as Trait<U>>::method`, where only the inner brackets are arguments.
std::string without_generics(std::string_view text) {
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::size_t end = text[at] == '<' && at > 0 && is_word(text[at - 1]) ? skip_brackets(text, at) : npos;
    if (end == npos) {
      result += text[at];
    } else {
      at = end - 1;
    }
  }
  return result;
}

class Shortener {
 public:
  explicit Shortener(std::string_view text) : text_(text) {}

  std::string run() {
    while (at_ < text_.size()) step();
    if (at_ == npos || name_.empty()) return std::string(text_);
    return std::move(name_);
  }

 private:
  void step() {
    const char c = text_[at_];
    if (c == '(') {
      parentheses();
    } else if (c == '<') {
      angles();
    } else if (c == '{') {
      braces();
    } else if (c == '[') {
      at_ = skip_brackets(text_, at_);  // an ABI tag, or a Rust crate's hash
    } else if (c == ' ') {
      name_.clear();  // that was the return type
      ++at_;
    } else if (c == 'o' && operator_at(text_, at_)) {
      operator_name();
    } else {
      if (!name_.empty() || (c != '*' && c != '&')) name_ += c;
      ++at_;
    }
  }

  void copy_to(std::size_t end) {
    name_ += text_.substr(at_, end - at_);
    at_ = end;
  }

  [[nodiscard]] bool scope_at(std::size_t at) const { return at != npos && text_.substr(at).starts_with("::"); }

  void parentheses() {
    if (text_.substr(at_).starts_with(anonymous)) return copy_to(at_ + anonymous.size());
    if (name_.empty() && text_.substr(at_).starts_with("(*")) {  // it returns a pointer to a function
      at_ += 2;
      return;
    }
    at_ = skip_brackets(text_, at_);
    if (at_ == npos || name_.empty() || name_ == "decltype") return;
    at_ = skip_qualifiers(text_, at_);
    if (!scope_at(at_)) at_ = text_.size();  // otherwise a local class or lambda follows
  }

  void angles() {
    const std::size_t end = skip_brackets(text_, at_);
    const std::string_view group = text_.substr(at_, end - at_);
    if (group.starts_with("<lambda(")) {
      name_ += "{lambda}";
    } else if (name_.empty() || (name_.ends_with("::") && group.starts_with("<impl "))) {
      name_ += without_generics(group);
    } else if (name_.ends_with("::")) {
      name_.resize(name_.size() - 2);
    }
    at_ = end;
  }

  void braces() {
    const std::size_t end = skip_brackets(text_, at_);
    const std::string_view group = text_.substr(at_, end - at_);
    if (!group.starts_with("{lambda") || !contains(group, "#")) return copy_to(end);
    name_ += "{lambda";
    name_ += group.substr(group.rfind('#'));
    at_ = end;
  }

  void operator_name() {
    copy_to(at_ + 8);
    const std::size_t sign = operator_sign_size(text_.substr(at_));
    copy_to(at_ + sign);
    if (sign != 0 && !name_.ends_with("\"\"")) {
      if (text_.substr(at_).starts_with(" <")) ++at_;
      return;
    }
    // `new[]`, a literal's suffix, or the type of a conversion.
    while (at_ < text_.size() && (text_[at_] != '(' || text_.substr(at_).starts_with(anonymous))) {
      if (text_[at_] == '<' || text_.substr(at_).starts_with("[abi:")) {
        at_ = skip_brackets(text_, at_);
      } else {
        copy_to(at_ + (text_[at_] == '(' ? anonymous.size() : 1));
      }
    }
  }

  std::string_view text_;
  std::size_t at_ = 0;
  std::string name_;
};

std::string_view without_clone_suffix(std::string_view name) {
  std::size_t end = name.find(" [clone ");
  for (const std::string_view mark :
       {".cold", ".isra.", ".part.", ".constprop.", ".lto_priv.", ".llvm.", ".localalias"}) {
    const std::size_t at = name.find(mark);
    const bool whole =
        at != npos && (mark.back() == '.' || at + mark.size() == name.size() || name[at + mark.size()] == '.');
    if (whole) end = std::min(end, at);
  }
  return name.substr(0, end);
}

}  // namespace

std::string short_name(std::string_view demangled) {
  if (is_script_function(demangled)) return short_script_name(demangled);
  std::string_view name = without_clone_suffix(demangled);
  if (name.size() > 19 && name.substr(name.size() - 19, 3) == "::h" && is_rust_hash(name.substr(name.size() - 16))) {
    name.remove_suffix(19);
  }
  for (const std::string_view role : {"non-virtual thunk to ", "virtual thunk to ", "covariant return thunk to ",
                                      "TLS init function for ", "TLS wrapper function for "}) {
    if (consume(name, role)) return std::string(role) + Shortener(name).run();
  }
  const bool foreign =
      name.starts_with("py::") || contains(name, ".(") || contains(name, ".go") || name.find_first_of("(<") == npos;
  return foreign && !contains(name, "[abi:") ? std::string(name) : Shortener(name).run();
}

bool has_native_form(std::string_view name, std::string_view symbol) {
  if (symbol.starts_with("_Z") || symbol.starts_with("_R") || is_script_function(name)) return true;
  if (contains(name, anonymous) || contains(name, "operator")) return true;
  // Other languages put files and lines in their names, and use brackets for much besides arguments.
  const std::string_view head = name.substr(0, name.find_first_of("(<[{"));
  const auto is_native = [](char c) { return is_word(c) || contains(" :~*&", {&c, 1}); };
  const bool has_place = name.find_first_of("/.") != npos && !contains(name, "::") && !contains(name, "...");
  return head.empty() ? name.starts_with('<') && contains(name, ">::")
                      : std::ranges::all_of(head, is_native) && !has_place && !head.ends_with(' ') &&
                            (contains(head, "::") || !contains(head, ":"));
}

bool is_rust_symbol(std::string_view symbol) {
  if (symbol.starts_with("_R")) return true;
  symbol = symbol.substr(0, symbol.find(".llvm."));
  return symbol.starts_with("_ZN") && symbol.size() > 23 && symbol.substr(symbol.size() - 20, 3) == "17h" &&
         is_rust_hash(symbol.substr(symbol.size() - 17, 16));
}

}  // namespace jeheap::detail
