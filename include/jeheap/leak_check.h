#pragma once

#include <stdio.h>

/* Leak checks for tests in C. Link `jeheap-testing`; docs/leak-checks.md has the rest. */

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using) */
/** A scope that is being checked. */
typedef struct jeheap_leak_check jeheap_leak_check;

/** What counts as a leak. */
typedef enum jeheap_leak_mode {
  JEHEAP_LEAKS_LIVE = 0, /**< All that the scope allocates and does not free. */
  JEHEAP_LEAKS_LOST = 1  /**< Only what nothing points to any more, even if it is older than the scope. */
} jeheap_leak_mode;
/* NOLINTEND(modernize-use-using) */

/** Opens a scope. Scopes may nest. Pass the result to `jeheap_leak_check_finish`, even if it is null. */
__attribute__((noinline, visibility("default"))) jeheap_leak_check* jeheap_leak_check_begin(jeheap_leak_mode mode);

/** Ends the scope, on the thread that began it, and frees `check`. Returns how many objects leaked, or -1 if it could
 *  not tell. Unless that is 0, or `out` is null, the report or the cause is written to `out`. */
__attribute__((noinline, visibility("default"))) long jeheap_leak_check_finish(jeheap_leak_check* check, FILE* out);

#ifdef __cplusplus
}
#endif
