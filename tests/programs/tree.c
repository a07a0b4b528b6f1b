/* Two threads that allocate and free through a few call paths. Its argument sets how much the second phase adds. */

#include <pthread.h>
#include <stdlib.h>

void* volatile kept;

static inline __attribute__((always_inline)) void grab(size_t size) { kept = malloc(size); }

void small_items(int count) {
  for (int i = 0; i < count; ++i) grab(4096);
}

void two_calls(void) { kept = malloc(1 << 20), kept = calloc(3, 1 << 20); }

void recurse(int depth) {
  if (depth == 0) small_items(700);
  if (depth > 0) recurse(depth - 1);
}

void scratch(void) {
  for (int i = 0; i < 50; ++i) free(kept = malloc(1 << 18));
}

void* worker(void* unused) {
  small_items(1500);
  scratch();
  return unused;
}

int main(int argc, char** argv) {
  pthread_t thread;
  pthread_create(&thread, NULL, worker, NULL);
  pthread_join(thread, NULL);
  two_calls();
  recurse(3);
  for (int i = 0; argc > 1 && i < atoi(argv[1]); ++i) kept = malloc(2 << 20);
  return 0;
}
