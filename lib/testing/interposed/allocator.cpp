// Every function that allocates or frees. Each calls jemalloc's, and tells the tracker.

#include <malloc.h>

#include <cstdlib>
#include <new>

#include "testing/interposed/interposed.hpp"
#include "testing/tracking/jemalloc_calls.hpp"
#include "testing/tracking/tracker.hpp"

extern "C" {
void* mallocx(std::size_t size, int flags) noexcept;
void* rallocx(void* memory, std::size_t size, int flags) noexcept;
std::size_t xallocx(void* memory, std::size_t size, std::size_t extra, int flags) noexcept;
void dallocx(void* memory, int flags) noexcept;
void sdallocx(void* memory, std::size_t size, int flags) noexcept;

// Unlike `malloc` and `free`, these names lead to our definitions whoever else has one.
[[gnu::visibility("hidden")]] void* jeheap_malloc(std::size_t size) noexcept;
[[gnu::visibility("hidden")]] void jeheap_free(void* memory) noexcept;
}

namespace jeheap::detail {
namespace {

enum class Interposed : std::uint8_t { unknown, yes, no };
constinit std::atomic<Interposed> interposed = Interposed::unknown;

/// The definitions that ours hide.
constinit struct {
  decltype(&::malloc) malloc;
  decltype(&::free) free;
  decltype(&::calloc) calloc;
  decltype(&::realloc) realloc;
  decltype(&::aligned_alloc) aligned_alloc;
  decltype(&::memalign) memalign;
  decltype(&::valloc) valloc;
  decltype(&::posix_memalign) posix_memalign;
  decltype(&::mallocx) mallocx;
  decltype(&::rallocx) rallocx;
  decltype(&::xallocx) xallocx;
  decltype(&::dallocx) dallocx;
  decltype(&::sdallocx) sdallocx;
} hidden = {};

template <typename Function>
void* module_of(Function* function) {
  Dl_info where = {};
  dladdr(reinterpret_cast<void*>(function), &where);
  return where.dli_fbase;
}

// All are looked up at the first call of any. Later, `dlsym` could itself call `free`, for the text of an earlier
// error.
void find_hidden_definitions() {
  const auto find = []<typename Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(RTLD_NEXT, name));
  };
  find(hidden.malloc, "malloc"), find(hidden.free, "free"), find(hidden.calloc, "calloc"),
      find(hidden.realloc, "realloc");
  find(hidden.aligned_alloc, "aligned_alloc"), find(hidden.memalign, "memalign"), find(hidden.valloc, "valloc");
  find(hidden.posix_memalign, "posix_memalign");
  // If jemalloc is static, its own functions have replaced ours. Looking for others would fail, and allocate the error.
  if (module_of(nallocx) == module_of(jeheap_malloc)) return;
  find(hidden.mallocx, "mallocx"), find(hidden.rallocx, "rallocx"), find(hidden.xallocx, "xallocx");
  find(hidden.dallocx, "dallocx"), find(hidden.sdallocx, "sdallocx");
}

[[gnu::noinline]] Interposed find_whether_interposed() {
  find_hidden_definitions();
  void* (*volatile const allocate)(std::size_t) = std::malloc;
  void (*volatile const release)(void*) = std::free;
  const bool yes =
      allocate == jeheap_malloc && release == jeheap_free && module_of(hidden.malloc) == module_of(nallocx);
  return interposed = yes ? Interposed::yes : Interposed::no;
}

// These are inlined, so that the frame is that of the function which the program called.
[[gnu::always_inline]] inline bool is_interposed() {
  const Interposed known = interposed.load(std::memory_order_relaxed);
  return known == Interposed::yes || (known == Interposed::unknown && find_whether_interposed() == Interposed::yes);
}

template <typename Allocate>
[[gnu::always_inline]] inline void* tracked(std::size_t size, std::size_t filled, Allocate allocate,
                                            Arrival arrival = Arrival::other) {
  if (!is_interposed()) return allocate();
  for (;;) {
    void* const memory = allocate();
    if (memory == nullptr || track_allocation(memory, size, filled, this_frame(), arrival)) return memory;
  }
}

/// `resize` returns where the object is now, or null if it is as it was.
template <typename Resize>
[[gnu::always_inline]] inline void* tracked_resize(void* memory, std::size_t size, Resize resize) {
  if (!is_interposed()) return resize();
  thread_tracking.is_moving.store(true, std::memory_order_relaxed);
  const std::size_t filled = sallocx(memory, 0);
  const ObjectRecord record = track_release(memory);
  void* const resized = resize();
  if (resized != nullptr)
    track_allocation(resized, size, filled, this_frame(), Arrival::final);
  else if (size != 0)
    track_restoration(memory, record);
  thread_tracking.is_moving.store(false, std::memory_order_release);
  return resized;
}

[[gnu::always_inline]] inline void release(void* memory) {
  if (is_interposed() && memory != nullptr) track_release(memory);
}

template <typename Allocate>
[[gnu::always_inline]] inline void* allocate_or_throw(Allocate allocate) {
  for (;;) {
    if (void* const memory = allocate()) return memory;
    const std::new_handler handler = std::get_new_handler();
    if (handler == nullptr) throw std::bad_alloc();
    handler();
  }
}

constexpr std::size_t all_filled = ~std::size_t{0};

}  // namespace

bool allocator_is_interposed() { return is_interposed(); }

void set_interposed(bool is_on) { interposed = is_on ? Interposed::yes : Interposed::no; }

}  // namespace jeheap::detail

using namespace jeheap::detail;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

void* jeheap_malloc(std::size_t size) noexcept {
  return tracked(size, 0, [&] { return hidden.malloc(size); }, Arrival::plain);
}
void jeheap_free(void* memory) noexcept { release(memory), hidden.free(memory); }

JEHEAP_INTERPOSE [[gnu::alias("jeheap_malloc")]] void* malloc(std::size_t size) noexcept;
JEHEAP_INTERPOSE [[gnu::alias("jeheap_free")]] void free(void* memory) noexcept;

JEHEAP_INTERPOSE void* calloc(std::size_t count, std::size_t size) noexcept {
  return tracked(count * size, all_filled, [&] { return hidden.calloc(count, size); });
}
JEHEAP_INTERPOSE void* realloc(void* memory, std::size_t size) noexcept {
  const auto next = [&] { return hidden.realloc(memory, size); };
  return memory == nullptr ? tracked(size, 0, next) : tracked_resize(memory, size, next);
}
JEHEAP_INTERPOSE void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return tracked(size, 0, [&] { return hidden.aligned_alloc(alignment, size); });
}
JEHEAP_INTERPOSE void* memalign(std::size_t alignment, std::size_t size) noexcept {
  return tracked(size, 0, [&] { return hidden.memalign(alignment, size); });
}
JEHEAP_INTERPOSE void* valloc(std::size_t size) noexcept {
  return tracked(size, 0, [&] { return hidden.valloc(size); });
}
// jemalloc 5.3.0 has none, and could not free what the C library's gives.
JEHEAP_INTERPOSE void* pvalloc(std::size_t size) noexcept { return valloc(size); }
JEHEAP_INTERPOSE int posix_memalign(void** result, std::size_t alignment, std::size_t size) noexcept {
  int error = 0;
  tracked(size, 0, [&] {
    error = hidden.posix_memalign(result, alignment, size);
    return error == 0 ? *result : nullptr;
  });
  return error;
}
JEHEAP_INTERPOSE void free_sized(void* memory, std::size_t /*size*/) noexcept { free(memory); }
JEHEAP_INTERPOSE void free_aligned_sized(void* memory, std::size_t /*alignment*/, std::size_t /*size*/) noexcept {
  free(memory);
}

JEHEAP_INTERPOSE void* mallocx(std::size_t size, int flags) noexcept {
  return tracked(size, 0, [&] { return hidden.mallocx(size, flags); });
}
JEHEAP_INTERPOSE void* rallocx(void* memory, std::size_t size, int flags) noexcept {
  return tracked_resize(memory, size, [&] { return hidden.rallocx(memory, size, flags); });
}
JEHEAP_INTERPOSE std::size_t xallocx(void* memory, std::size_t size, std::size_t extra, int flags) noexcept {
  std::size_t now = sallocx(memory, 0);
  tracked_resize(memory, size, [&] {
    const std::size_t before = std::exchange(now, hidden.xallocx(memory, size, extra, flags));
    return now != before ? memory : nullptr;
  });
  return now;
}
JEHEAP_INTERPOSE void dallocx(void* memory, int flags) noexcept { release(memory), hidden.dallocx(memory, flags); }
JEHEAP_INTERPOSE void sdallocx(void* memory, std::size_t size, int flags) noexcept {
  release(memory), hidden.sdallocx(memory, size, flags);
}

}  // extern "C"

// jemalloc's operators do not go through `malloc`. As the standard asks, ours all come down to the first two and their
// deletes, which are what a program replaces.
JEHEAP_INTERPOSE void* operator new(std::size_t size) {
  void* const memory =
      is_interposed() ? tracked(size, 0, [&] { return hidden.malloc(size); }, Arrival::plain) : nullptr;
  return memory != nullptr ? memory : allocate_or_throw([&] {
    void* other = malloc(size);
    while (withhold_if_shunned(other)) other = malloc(size);
    return other;
  });
}
JEHEAP_INTERPOSE void* operator new(std::size_t size, std::align_val_t alignment) {
  return allocate_or_throw([&] { return aligned_alloc(static_cast<std::size_t>(alignment), size); });
}
JEHEAP_INTERPOSE void operator delete(void* memory) noexcept { free(memory); }
JEHEAP_INTERPOSE void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { free(memory); }

JEHEAP_INTERPOSE void* operator new[](std::size_t size) { return operator new(size); }
JEHEAP_INTERPOSE void* operator new[](std::size_t size, std::align_val_t to) { return operator new(size, to); }

JEHEAP_INTERPOSE void* operator new(std::size_t size, const std::nothrow_t&) noexcept try {
  return operator new(size);
} catch (...) {
  return nullptr;
}
JEHEAP_INTERPOSE void* operator new[](std::size_t size, const std::nothrow_t&) noexcept try {
  return operator new[](size);
} catch (...) {
  return nullptr;
}
JEHEAP_INTERPOSE void* operator new(std::size_t size, std::align_val_t to, const std::nothrow_t&) noexcept try {
  return operator new(size, to);
} catch (...) {
  return nullptr;
}
JEHEAP_INTERPOSE void* operator new[](std::size_t size, std::align_val_t to, const std::nothrow_t&) noexcept try {
  return operator new[](size, to);
} catch (...) {
  return nullptr;
}

JEHEAP_INTERPOSE void operator delete[](void* memory) noexcept { operator delete(memory); }
JEHEAP_INTERPOSE void operator delete(void* memory, std::size_t) noexcept { operator delete(memory); }
JEHEAP_INTERPOSE void operator delete[](void* memory, std::size_t) noexcept { operator delete[](memory); }
JEHEAP_INTERPOSE void operator delete(void* memory, const std::nothrow_t&) noexcept { operator delete(memory); }
JEHEAP_INTERPOSE void operator delete[](void* memory, const std::nothrow_t&) noexcept { operator delete[](memory); }
JEHEAP_INTERPOSE void operator delete[](void* memory, std::align_val_t to) noexcept { operator delete(memory, to); }
JEHEAP_INTERPOSE void operator delete(void* memory, std::size_t, std::align_val_t to) noexcept {
  operator delete(memory, to);
}
JEHEAP_INTERPOSE void operator delete[](void* memory, std::size_t, std::align_val_t to) noexcept {
  operator delete[](memory, to);
}
JEHEAP_INTERPOSE void operator delete(void* memory, std::align_val_t to, const std::nothrow_t&) noexcept {
  operator delete(memory, to);
}
JEHEAP_INTERPOSE void operator delete[](void* memory, std::align_val_t to, const std::nothrow_t&) noexcept {
  operator delete[](memory, to);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
