#include "formats/json_stream.hpp"

#include <nlohmann/json.hpp>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace jeheap::detail {
namespace {

constexpr std::size_t piece = 1U << 16U;
constexpr std::size_t longest_thread_name = 1024;

}  // namespace

JsonStream::JsonStream(Source source, std::string name, const LoadOptions& limits)
    : source_(std::move(source)), name_(std::move(name)), limits_(limits) {
  if (read_more() && ahead().starts_with("\xef\xbb\xbf")) at_ = 3;
}

bool JsonStream::read_more() {
  dropped_ += at_;
  buffer_.erase(0, std::exchange(at_, 0));
  const std::size_t kept = buffer_.size();
  if (kept > limits_.max_line_bytes)
    fail_here(ErrorCode::too_large, "a value is longer than the limit. If it really is a log, raise {}.",
              option("LoadOptions::max_line_bytes"));
  buffer_.resize(kept + piece);
  buffer_.resize(kept + source_(std::span(buffer_).subspan(kept)));
  if (dropped_ + buffer_.size() > limits_.max_bytes) fail_too_large(name_, limits_.max_bytes);
  return buffer_.size() > kept;
}

void JsonStream::fail_for_want_of(std::string_view what) {
  if (ahead().empty()) {
    fail_here(ErrorCode::truncated,
              "the log is truncated. Record it again, with room on the disk, or use {} to read what there is.",
              option("LoadOptions::allow_truncated"));
  }
  fail_here(ErrorCode::malformed, "expected {}, but found \"{}\". The log is damaged; record it again.", what,
            ahead().substr(0, 20));
}

char JsonStream::peek() {
  for (; at_ < buffer_.size() || read_more(); ++at_) {
    if (const char c = buffer_[at_]; c != '\n' && !is_blank(c)) return c;
  }
  return 0;
}

void JsonStream::expect(char wanted) {
  if (peek() != wanted) fail_for_want_of({&wanted, 1});
  ++at_;
}

bool JsonStream::open(char bracket, char closing) {
  expect(bracket);
  if (++depth_ > limits_.max_nesting)
    fail_here(ErrorCode::too_large, "it nests deeper than the limit. If it really is a log, raise {}.",
              option("LoadOptions::max_nesting"));
  return peek() != closing || next(closing);
}

bool JsonStream::next(char closing) {
  const bool more = peek() == ',';
  expect(more ? ',' : closing);
  depth_ -= more ? 0 : 1;
  return more;
}

std::string_view JsonStream::string() {
  expect('"');
  for (std::size_t size = 0;; size += buffer_[at_ + size] == '\\' ? 2U : 1U) {
    while (at_ + size >= buffer_.size()) {
      if (read_more()) continue;
      at_ = buffer_.size();
      fail_for_want_of("\"");
    }
    if (buffer_[at_ + size] != '"') continue;
    const std::string_view text = ahead().substr(0, size);
    at_ += size + 1;
    return text;
  }
}

std::string JsonStream::thread_name(std::initializer_list<std::string_view> followers) {
  if (peek() != '"') fail_for_want_of("a name");
  while (ahead().size() < longest_thread_name && read_more()) {
  }
  std::string_view name = ahead().substr(1, longest_thread_name);
  name = name.substr(0, name.find("\":"));  // the next key
  const auto follower = std::ranges::find_if(followers, [&](std::string_view one) { return name.ends_with(one); });
  if (follower == followers.end()) {
    name = string();
  } else {
    name.remove_suffix(follower->size());
    at_ += name.size() + 2;
  }
  if (!contains(name, "\\")) return std::string(name);
  const auto parsed = nlohmann::json::parse(fmt::format("\"{}\"", name), nullptr, false);
  return parsed.is_string() ? parsed.get<std::string>() : std::string(name);
}

std::string_view JsonStream::word() {
  peek();
  for (std::size_t size = 0;; ++size) {
    // A document ends with a bracket, so a word that reaches the end is cut.
    if (at_ + size == buffer_.size() && !read_more()) {
      at_ = buffer_.size();
      fail_for_want_of("a value");
    }
    if (const char c = buffer_[at_ + size]; !is_alnum(c) && c != '.' && c != '-' && c != '+')
      return ahead().substr(0, size);
  }
}

std::uint64_t JsonStream::number() {
  const std::string_view text = word();
  const auto value = to_number(text);
  if (!value) fail_for_want_of("a whole number");
  at_ += text.size();
  return *value;
}

bool JsonStream::boolean() {
  const std::string_view text = word();
  if (text != "true" && text != "false") fail_for_want_of("true or false");
  at_ += text.size();
  return text == "true";
}

void JsonStream::skip() {
  // No recursion, so that a raised limit on nesting cannot overflow the stack.
  for (std::string closers;;) {
    if (!closers.empty() && closers.back() == '}') {
      string();
      expect(':');
    }
    if (const char c = peek(); c == '{' || c == '[') {
      closers += c == '{' ? '}' : ']';
      if (open(c, closers.back())) continue;
      closers.pop_back();
    } else if (c == '"') {
      string();
    } else if (const std::size_t size = word().size(); size != 0) {
      at_ += size;
    } else {
      fail_for_want_of("a value");
    }
    while (!closers.empty() && !next(closers.back())) closers.pop_back();
    if (closers.empty()) return;
  }
}

}  // namespace jeheap::detail
