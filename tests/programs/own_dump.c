/* Prints a dump of its own stack. It stands in for jemalloc on a processor that only an emulator runs here. */

#include <execinfo.h>
#include <stdio.h>

__attribute__((noinline)) void pretend_to_allocate(void) {
  void* frames[32];
  const int count = backtrace(frames, 32);
  printf("heap_v2/1\n  t*: 1: 4096 [0: 0]\n@");
  for (int i = 0; i < count; ++i) printf(" %p", frames[i]);
  printf("\n  t*: 1: 4096 [0: 0]\n\nMAPPED_LIBRARIES:\n");
}

int main(void) {
  void (*volatile call)(void) = pretend_to_allocate;
  call();
  FILE* maps = fopen("/proc/self/maps", "r");
  for (int c = fgetc(maps); c != EOF; c = fgetc(maps)) putchar(c);
  return fclose(maps);
}
