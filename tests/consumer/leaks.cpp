// Never edit this program: it is written against a released interface, which must keep working.

#include <iostream>
#include <jeheap/leak_check.hpp>

int* volatile cache;

[[gnu::noinline]] void exercise_the_cache() { cache = new int; }

int main() {
  jeheap::LeakCheck check;
  exercise_the_cache();
  const jeheap::LeakReport leaks = check.finish();
  if (!leaks.clean()) std::cerr << leaks;
  return leaks.objects() == 1 && leaks.bytes() >= sizeof(int) ? 0 : 1;
}
