#include <sys/mman.h>

#include <jeheap/label.hpp>
#include <utility>

#include "runtime/backtrace_hook.hpp"
#include "runtime/label_table.hpp"

namespace jeheap::detail {
namespace {

[[gnu::noinline]] LabelTable* make_label_table(SharedState& shared) {
  const int host_errno = errno;
  if (const Jemalloc jemalloc = find_jemalloc(); jemalloc.profiling && shared.original_hook == nullptr)
    watch_stacks(jemalloc);
  void* const memory =
      mmap(nullptr, sizeof(LabelTable), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  LabelTable* known = nullptr;
  if (memory != MAP_FAILED) {
    // The table is sparse, and huge pages would make all of it resident.
    madvise(memory, sizeof(LabelTable), MADV_NOHUGEPAGE);
    if (!shared.labels.compare_exchange_strong(known, static_cast<LabelTable*>(memory)))
      munmap(memory, sizeof(LabelTable));
  }
  errno = host_errno;
  return shared.labels;
}

}  // namespace
}  // namespace jeheap::detail

namespace jeheap::inline v1 {

Labels Labels::current() noexcept {
  Labels labels;
  labels.number_ = detail::shared_state().thread_labels();
  return labels;
}

Labels Labels::with(std::string_view key, std::string_view value) const noexcept {
  detail::SharedState& shared = detail::shared_state();
  detail::LabelTable* table = shared.labels.load(std::memory_order_acquire);
  if (table == nullptr) table = detail::make_label_table(shared);
  Labels labels;
  labels.number_ = table != nullptr ? table->with(number_, key, value) : detail::LabelTable::other_set;
  return labels;
}

Labels Labels::apply() const noexcept {
  Labels earlier;
  earlier.number_ = std::exchange(detail::shared_state().thread_labels(), number_);
  return earlier;
}

}  // namespace jeheap::inline v1
