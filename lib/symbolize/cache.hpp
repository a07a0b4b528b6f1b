#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "symbolize/answers.hpp"

namespace jeheap::detail {

/// Keeps answers on disk, one file for each key. Files are checksummed and replaced whole, so processes can share the
/// directory without locks. No failure is reported: the answers can always be worked out again.
class AnswerCache {
 public:
  /// An empty directory turns it off.
  AnswerCache(std::filesystem::path directory, std::uint64_t max_bytes)
      : directory_(std::move(directory)), max_bytes_(max_bytes) {}

  [[nodiscard]] Answers load(std::string_view key) const;
  void store(std::string_view key, const Answers& answers) const;

 private:
  [[nodiscard]] std::filesystem::path path(std::string_view key) const;
  void evict() const;

  std::filesystem::path directory_;
  std::uint64_t max_bytes_;
};

/// The two halves of the file format. `decode` gives no answers for bytes that `encode` did not write for this key.
std::string encode_answers(std::string_view key, const Answers& answers);
Answers decode_answers(std::string_view key, std::string_view bytes);

}  // namespace jeheap::detail
