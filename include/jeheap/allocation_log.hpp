#pragma once

#include <jeheap/profile.hpp>
#include <memory>

namespace jeheap::detail {
struct LogData;
struct LogAccess;
}  // namespace jeheap::detail

namespace jeheap {
inline namespace v1 {

/// What `load_log` keeps of jemalloc's record of when sampled objects were allocated and freed. It is immutable, cheap
/// to copy, and safe to read from several threads.
class JEHEAP_API AllocationLog {
 public:
  /// Even a move copies: no log is ever left hollow.
  AllocationLog(const AllocationLog&) = default;
  /// The same.
  AllocationLog& operator=(const AllocationLog&) = default;
  ~AllocationLog() = default;

  /// The freed objects by where they were allocated, as the `alloc_` metrics.
  [[nodiscard]] const Profile& profile() const;

 private:
  friend struct detail::LogAccess;
  explicit AllocationLog(std::shared_ptr<const detail::LogData> data) : data_(std::move(data)) {}
  std::shared_ptr<const detail::LogData> data_;
};

}  // namespace v1
}  // namespace jeheap
