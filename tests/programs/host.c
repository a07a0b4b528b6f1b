/* Calls the plugin. With an argument it then deletes that file, and with "signal" allocates in a handler. */

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

void plugin_entry(void);

void* volatile host_block;

static void on_timer(int number) { host_block = malloc((size_t)(number > 0) << 22); }

__attribute__((noinline)) void wait_for_timer(void) {
  const struct itimerval soon = {{0, 0}, {0, 20000}};
  signal(SIGVTALRM, on_timer);
  setitimer(ITIMER_VIRTUAL, &soon, NULL);
  while (host_block == NULL) {
  }
}

int main(int argc, char** argv) {
  plugin_entry();
  if (argc > 1 && strcmp(argv[1], "signal") == 0) {
    wait_for_timer();
  } else if (argc > 1) {
    unlink(argv[1]);
  }
  return 0;
}
