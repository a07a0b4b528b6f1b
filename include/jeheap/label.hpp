#pragma once

#include <cstdint>
#include <jeheap/export.hpp>
#include <string_view>

// Says whose memory an allocation is: a tenant's, a query's, or that of a kind of request. A sample keeps the labels
// that its thread had when it allocated. Nothing here throws, takes a lock or calls `malloc`, and all of it is harmless
// where the process is not being profiled.
namespace jeheap {
inline namespace v1 {

/// A set of labels. It is a small value that stays good for the life of the process, so a task can carry it to another
/// thread.
class JEHEAP_API Labels {
 public:
  /// No labels.
  Labels() = default;

  /// Those of this thread. A new thread has none.
  [[nodiscard]] static Labels current() noexcept;

  /// These, with `value` for `key`; an empty value takes the key out. The texts are copied. A process may use 32 keys,
  /// and 10,000 values of each. Any further value reads `(other values)`.
  [[nodiscard]] Labels with(std::string_view key, std::string_view value) const noexcept;

  /// Makes these the labels of this thread, and returns those that it had. A scheduler of coroutines or fibers calls it
  /// on both sides of each resumption. Other code is safer with a `Label`.
  Labels apply() const noexcept;

 private:
  std::uint32_t number_ = 0;
};

/// Labels what this thread allocates until the end of the scope. Scopes nest, and for one key the innermost counts.
class Label {
 public:
  /// Adds one label to those of this thread.
  Label(std::string_view key, std::string_view value) noexcept : Label(Labels::current().with(key, value)) {}
  /// Replaces this thread's labels, as with those of the thread that handed it a task.
  explicit Label(Labels labels) noexcept : outer_(labels.apply()) {}
  Label(const Label&) = delete;
  Label& operator=(const Label&) = delete;
  ~Label() { outer_.apply(); }

 private:
  Labels outer_;
};

}  // namespace v1
}  // namespace jeheap
