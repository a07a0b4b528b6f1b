// The ways in which the host frees memory. Each may end a peak.

#include <cstdint>
#include <cstdlib>

#include "preload/hidden_functions.hpp"
#include "preload/host_events.hpp"

namespace jeheap::detail {
namespace {

template <typename... Size>
[[gnu::always_inline]] inline void release(Hidden hidden, void* object, Size... size) {
  if ((reinterpret_cast<std::uintptr_t>(object) & sample_alignment_mask) == 0 && object != nullptr) [[unlikely]]
    before_sampled_free();
  call_hidden<void>(hidden, object, size...);
}

}  // namespace
}  // namespace jeheap::detail

using jeheap::detail::release;

// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name,misc-new-delete-overloads)
extern "C" [[gnu::visibility("default")]] void free(void* object) noexcept { release("free", object); }

void operator delete(void* object) noexcept { release("_ZdlPv", object); }
void operator delete[](void* object) noexcept { release("_ZdaPv", object); }
void operator delete(void* object, std::size_t size) noexcept { release("_ZdlPvm", object, size); }
void operator delete[](void* object, std::size_t size) noexcept { release("_ZdaPvm", object, size); }

// The linker sends our own deletes here. Our operator new is a private one that calls malloc, and the host's operator
// delete need not match that.
extern "C" {
void __wrap__ZdlPv(void* object) { free(object); }
void __wrap__ZdaPv(void* object) { free(object); }
void __wrap__ZdlPvm(void* object, std::size_t /*size*/) { free(object); }
void __wrap__ZdaPvm(void* object, std::size_t /*size*/) { free(object); }
}
// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name,misc-new-delete-overloads)
