#include "symbolize/cache.hpp"

#include <algorithm>
#include <jeheap/error.hpp>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>
#include <vector>

#include "base/files.hpp"
#include "symbolize/elf/byte_reader.hpp"
#include "symbolize/elf/unpack.hpp"

namespace jeheap::detail {
namespace {

namespace fs = std::filesystem;

// Raise the number when the layout changes, or when a look-up would now give another answer.
constexpr std::string_view extension = ".names1";

std::string checksum(std::string_view key, std::string_view body) {
  const std::uint32_t sum = crc32_of(body, crc32_of(key));
  return {reinterpret_cast<const char*>(&sum), sizeof sum};
}

}  // namespace

std::string encode_answers(std::string_view key, const Answers& answers) {
  std::string body;
  const auto put = [&](std::uint64_t number) { protozero::add_varint_to_buffer(&body, number); };
  for (const StringId id : answers.string_ids()) {
    if (id == StringId{}) continue;
    put(answers.text(id).size());
    body += answers.text(id);
  }
  put(0);
  answers.for_each([&](std::uint64_t address, std::span<const RawFrame> frames) {
    put(address);
    put(frames.size());
    for (const RawFrame& frame : frames) {
      for (const StringId id : {frame.symbol, frame.scope, frame.file}) put(index_of(id));
      put(frame.line);
      put(index_of(frame.fuller_symbol));
    }
  });
  return checksum(key, body) + body;
}

Answers decode_answers(std::string_view key, std::string_view bytes) {
  ByteReader in(bytes);
  if (const std::string_view sum = in.take(4); sum != checksum(key, in.rest())) return {};
  Answers answers;
  std::vector<StringId> strings(1);
  for (std::uint64_t size = in.leb128(); size != 0; size = in.leb128())
    strings.push_back(answers.intern(in.take(size)));
  bool valid = true;
  const auto string = [&] {
    const std::uint64_t index = in.leb128();
    valid = valid && index < strings.size();
    return valid ? strings[index] : StringId{};
  };
  std::vector<RawFrame> frames;
  while (!in.done()) {
    const std::uint64_t address = in.leb128();
    frames.clear();
    for (std::uint64_t count = in.leb128(); count > 0 && !in.failed(); --count) {
      frames.push_back({string(), string(), string(), static_cast<std::uint32_t>(in.leb128()), string()});
    }
    answers.set(address, frames);
  }
  return valid && !in.failed() ? std::move(answers) : Answers();
}

fs::path AnswerCache::path(std::string_view key) const { return directory_ / (std::string(key) += extension); }

Answers AnswerCache::load(std::string_view key) const {
  const auto bytes = directory_.empty() ? std::nullopt : read_if_present(path(key));
  if (!bytes) return {};
  fs::last_write_time(path(key), fs::file_time_type::clock::now(), no_throw());
  return decode_answers(key, *bytes);
}

void AnswerCache::store(std::string_view key, const Answers& answers) const {
  if (directory_.empty()) return;
  fs::create_directories(directory_, no_throw());
  if (!fs::is_regular_file(fs::symlink_status(path(key), no_throw()))) fs::remove(path(key), no_throw());
  try {
    write_atomically(path(key), encode_answers(key, answers));
  } catch (const Error&) {
    return;
  }
  evict();
}

void AnswerCache::evict() const {
  std::vector<std::pair<fs::file_time_type, fs::path>> files;
  std::error_code error;
  for (const fs::path& file : list_directory(directory_)) {
    if (file.extension().native().starts_with(".names")) files.emplace_back(fs::last_write_time(file, error), file);
  }
  std::ranges::sort(files, std::greater());
  std::uint64_t kept = 0;
  for (const auto& [time, file] : files) {
    const std::uintmax_t size = fs::file_size(file, error);
    kept += error ? 0 : size;
    if (kept > max_bytes_) fs::remove(file, error);
  }
}

}  // namespace jeheap::detail
