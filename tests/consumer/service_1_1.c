/* Uses all of release 1.1's C interface, as C99. Run it under jemalloc, with MALLOC_CONF=prof:true. */

#include <jeheap/jeheap.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "not so: %s\n%s\n", #condition, jeheap_last_error()), exit(1)))

static void* volatile kept;

__attribute__((noinline)) void remember(void) { kept = malloc(64 << 20); }

static void compare(const jeheap_symbolizer* symbolizer) {
  jeheap_profile* before = jeheap_snapshot();
  const jeheap_labels outer = jeheap_label("tenant", "acme");
  remember();
  EXPECT(jeheap_labels_apply(outer) != 0 && jeheap_labels_current() == 0);
  EXPECT(jeheap_dump("after.heap") == 0);
  jeheap_profile* after = jeheap_load("after.heap");
  jeheap_profile* growth = jeheap_diff(before, after);
  jeheap_profile* named = jeheap_symbolize(symbolizer, growth);
  EXPECT(jeheap_save(named, "growth.pb.gz") == 0);

  jeheap_rows* rows = jeheap_top(named, NULL);
  const jeheap_row* row = jeheap_rows_at(rows, 0);
  EXPECT(strcmp(row->name, "remember") == 0 && strcmp(row->verdict, "grew") == 0);
  EXPECT(row->value == 64 << 20 && row->low <= row->value && row->high >= row->value);
  EXPECT(strstr(row->file, "service_1_1.c") != NULL && row->line != 0);
  EXPECT(jeheap_rows_total(rows)->value > 60 << 20 && jeheap_rows_warning(rows, 100) == NULL);
  jeheap_rows_free(rows);

  jeheap_query query = {.size = sizeof query, .limit = 1, .metric = "inuse_space", .label = "tenant"};
  rows = jeheap_top(after, &query);
  EXPECT(strcmp(jeheap_rows_at(rows, 0)->name, "acme") == 0 && jeheap_rows_at(rows, 1) == NULL);
  jeheap_rows_free(rows);
  query.metric = "weight";
  EXPECT(jeheap_top(after, &query) == NULL && strstr(jeheap_last_error(), "weight") != NULL);
  jeheap_profile_free(before), jeheap_profile_free(after), jeheap_profile_free(growth), jeheap_profile_free(named);
}

static void on_dump(void* context, const char* path, const char* trigger) {
  EXPECT(strstr(path, "dumps/mine.") != NULL && strcmp(trigger, "timer") == 0);
  sem_post(context);
}

static void on_error(void* context, int code, const char* message) { EXPECT(!context && !code && !message); }

static void monitor(void) {
  sem_t dumped;
  sem_init(&dumped, 0, 0);
  const jeheap_monitor_options options = {sizeof options, "dumps",  "mine", 10, 0, 0, 0.0, 5, 0, 0, 1,
                                          on_dump,        on_error, &dumped};
  jeheap_monitor* monitor = jeheap_monitor_new(&options);
  EXPECT(monitor != NULL && sem_wait(&dumped) == 0);
  jeheap_monitor_free(monitor);
}

static void serve(const jeheap_symbolizer* symbolizer) {
  const jeheap_http_options options = {sizeof options, symbolizer, 0, 1};
  jeheap_http* http = jeheap_http_new(&options);
  jeheap_http_response* response = jeheap_http_handle(http, "GET", "/pprof/metrics", NULL, 0);
  EXPECT(response->status == 200 && strstr(response->content_type, "text/plain") != NULL);
  EXPECT(response->body_size > 0 && strstr(response->body, "site=\"remember\"") != NULL);
  jeheap_http_response_free(response);
  jeheap_http_free(http);
}

int main(void) {
  EXPECT(jeheap_status() == 0 && jeheap_last_error_code() == 0);
  jeheap_symbolizer* symbolizer = jeheap_symbolizer_new(0);
  compare(symbolizer);
  monitor();
  serve(symbolizer);
  jeheap_symbolizer_free(symbolizer);
  EXPECT(jeheap_load("absent.heap") == NULL && jeheap_last_error_code() != 0);
  EXPECT(jeheap_top(NULL, NULL) == NULL && jeheap_dump(NULL) != 0);
  jeheap_profile_free(NULL);
  puts("all is as it was");
  return 0;
}
