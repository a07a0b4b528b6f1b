/* Prints how many objects each mode finds, of one that is held and two that are lost. */

#include <jeheap/leak_check.h>
#include <stdlib.h>

void* volatile held;

__attribute__((noinline)) void keep_one_of_three(void) {
  free(held);
  for (int i = 0; i < 3; ++i) held = malloc(40);
}

int main(void) {
  for (int mode = JEHEAP_LEAKS_LIVE; mode <= JEHEAP_LEAKS_LOST; ++mode) {
    jeheap_leak_check* const check = jeheap_leak_check_begin((jeheap_leak_mode)mode);
    keep_one_of_three();
    printf("%ld\n", jeheap_leak_check_finish(check, stderr));
  }
  return 0;
}
