// Holds memory in each way that a name can be got wrong. The tests build it with many compilers and flags.

#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

// The empty statement after a call keeps it from being a tail call, which would have no frame.
#define KEEP(value) asm volatile("" : : "r"(value) : "memory")

constexpr std::size_t mib = 1 << 20;

#ifdef REBUILT
[[gnu::noinline, gnu::used]] void never_runs(std::size_t size) {
  for (std::size_t i = 0; i < size; ++i) KEEP(std::malloc(size * i));
}
#endif

namespace shop {

[[gnu::noinline]] void fill_vector() {
  auto* items = new std::vector<char>;
  items->resize(16 * mib);
  KEEP(items);
}

[[gnu::always_inline]] inline void inlined_leaf() {
  KEEP(std::malloc(8 * mib));  // the inlined call
}

[[gnu::noinline]] void calls_inlined() {
  inlined_leaf();  // the call of the inlined function
}

struct Sink {
  template <typename Value>
  [[gnu::noinline]] Sink& operator<<(const Value& /*value*/) {
    KEEP(new char[4 * mib]);
    return *this;
  }
};

}  // namespace shop

namespace {

struct Local {
  char bytes[1024];
};

[[gnu::noinline]] void local_container() {
  auto* items = new std::vector<Local>;
  items->reserve(2048);
  KEEP(items);
}

}  // namespace

[[gnu::noinline]] void copy_string(const std::string& text) { KEEP(strdup(text.c_str())); }

int main() {
  shop::fill_vector();
  shop::calls_inlined();
  shop::Sink() << 1;
  local_container();
  copy_string(std::string(mib - 1, 'x'));
  const auto lambda = []() __attribute__((noinline)) { KEEP(std::calloc(1, mib / 2)); };
  lambda();
  KEEP(0);
}
