/* A library that holds 2 MiB, in a function that only a full symbol table names. */

#include <stdlib.h>

void* volatile plugin_block;

__attribute__((noinline)) static void plugin_secret(void) { plugin_block = malloc(2 << 20); }

void plugin_entry(void) {
  plugin_secret();
  plugin_block = malloc(1 << 20);
}
