#pragma once

#include <stddef.h>
#include <stdint.h>

/* jeheap for C99, and for any language that can call C. Link `jeheap`.
 *
 * A call that fails returns null or a code other than 0, and `jeheap_last_error` then says why. A null handle is an
 * error too, but may be freed. Options may be null. Otherwise zero them, and set `size` to their `sizeof`: a field that
 * is 0 has its default, and a later release can add fields. The structs that the library gives may gain fields too.
 * Handles may be used from several threads. The C++ headers say more about each call. */

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)
/* NOLINTBEGIN(modernize-use-using) */

/** The cause and the remedy of this thread's last failure. It is valid until the next one, and never null. */
const char* jeheap_last_error(void);
/** The code of that failure, as in `jeheap::ErrorCode`; 0 if there has been none. */
int jeheap_last_error_code(void);

/** Returns 0 if this process can be profiled. */
int jeheap_status(void);
/** Writes a dump of this process, which is either whole or not there. It works even when no memory is left. */
int jeheap_dump(const char* path);

/** A heap profile, or the difference between two. It never changes. */
typedef struct jeheap_profile jeheap_profile;

/** This process's heap as it is now. */
jeheap_profile* jeheap_snapshot(void);
/** Reads a dump, a pprof file or folded stacks. */
jeheap_profile* jeheap_load(const char* path);
/** `after` minus `before`. */
jeheap_profile* jeheap_diff(const jeheap_profile* before, const jeheap_profile* after);
/** Writes it as a pprof file. */
int jeheap_save(const jeheap_profile* profile, const char* path);
/** What was made from it stays valid. */
void jeheap_profile_free(jeheap_profile* profile);

/** Names frames. It keeps the files that it has read, so later calls are quick. */
typedef struct jeheap_symbolizer jeheap_symbolizer;

/** The one call that is in `jeheap-symbolize`. With `symbols_only` it takes little memory, and gives no files or lines.
 *  It is null only if no memory is left. */
jeheap_symbolizer* jeheap_symbolizer_new(int symbols_only);
/** A copy of the profile, with names. */
jeheap_profile* jeheap_symbolize(const jeheap_symbolizer* symbolizer, const jeheap_profile* profile);
/** Gives its memory back, once no HTTP handler uses it. */
void jeheap_symbolizer_free(jeheap_symbolizer* symbolizer);

/** Which rows `jeheap_top` gives. */
typedef struct jeheap_query {
  size_t size;        /**< `sizeof(jeheap_query)` */
  size_t limit;       /**< The most rows; by default, all. */
  const char* metric; /**< `inuse_space`, the default, `inuse_objects`, `alloc_space` or `alloc_objects`. */
  const char* label;  /**< If set, there is a row for each value of this label, and not for each function. */
} jeheap_query;

/** A function, or a label's value. Its figures are bytes or objects; in a diff, their change. */
typedef struct jeheap_row {
  const char* name;    /**< A frame that has none is `module+0xoffset`. */
  double value;        /**< What was allocated here, with sampling undone. */
  double low;          /**< The low end of a 95% interval; NaN if unknown. */
  double high;         /**< Its high end. */
  const char* verdict; /**< In a diff, `grew`, `shrank`, `unsure` or `noise`; otherwise empty. */
  const char* file;    /**< Where most of it was allocated; empty if unknown. */
  unsigned line;       /**< The line in `file`. */
} jeheap_row;

/** A table. What its calls return is valid until it is freed. */
typedef struct jeheap_rows jeheap_rows;

/** Who holds the memory, largest first; for a diff, what changed, clearest first. */
jeheap_rows* jeheap_top(const jeheap_profile* profile, const jeheap_query* query);
/** Null beyond the last row. */
const jeheap_row* jeheap_rows_at(const jeheap_rows* rows, size_t index);
/** The whole heap, whatever the limit. */
const jeheap_row* jeheap_rows_total(const jeheap_rows* rows);
/** What the rows should be read with, such as that names are lacking. Null beyond the last. */
const char* jeheap_rows_warning(const jeheap_rows* rows, size_t index);
/** Frees the table, with its rows and texts. */
void jeheap_rows_free(jeheap_rows* rows);

/** A set of labels, which stays good for the life of the process. 0 is the empty set. These calls cannot fail. */
typedef uint32_t jeheap_labels;

/** Labels what this thread allocates from now on. Returns its labels from before, for `jeheap_labels_apply`. */
jeheap_labels jeheap_label(const char* key, const char* value);
/** This thread's labels, which a task can carry to another. */
jeheap_labels jeheap_labels_current(void);
/** Makes these the labels of this thread, and returns those that it had. */
jeheap_labels jeheap_labels_apply(jeheap_labels labels);

/** As in `jeheap::MonitorOptions`. A trigger that is 0 is off. */
typedef struct jeheap_monitor_options {
  size_t size;              /**< `sizeof(jeheap_monitor_options)` */
  const char* directory;    /**< By default, the working one. */
  const char* prefix;       /**< Of the files' names; by default, `jeheap`. */
  uint64_t every_ms;        /**< Dump this often. */
  uint64_t peak_step;       /**< Dump whenever the allocated bytes pass their last such peak by this much. */
  uint64_t threshold_bytes; /**< Dump when the resident set reaches this size. */
  double threshold_share;   /**< Dump at this share of the nearest limit on memory, from 0 to 1. */
  uint64_t keep_files;      /**< By default, 20. */
  uint64_t keep_bytes;      /**< By default, no limit. */
  int signal;               /**< Dump on this signal. */
  int thin_history;         /**< Thin out old dumps, instead of deleting the oldest. */
  /** Told of each dump, on a thread of the monitor's. */
  void (*on_dump)(void* context, const char* path, const char* trigger);
  /** Told of each dump that fails, on the same thread. */
  void (*on_error)(void* context, int code, const char* message);
  void* context; /**< Passed to both. */
} jeheap_monitor_options;

/** Dumps the heap by itself. */
typedef struct jeheap_monitor jeheap_monitor;

/** Starts its threads. */
jeheap_monitor* jeheap_monitor_new(const jeheap_monitor_options* options);
/** Stops it, and waits for its callbacks. One of them may call this. */
void jeheap_monitor_free(jeheap_monitor* monitor);

/** As in `jeheap::HttpOptions`. */
typedef struct jeheap_http_options {
  size_t size;                         /**< `sizeof(jeheap_http_options)` */
  const jeheap_symbolizer* symbolizer; /**< Without one, clients need the binaries themselves. */
  int allow_control;                   /**< Answer the routes that turn sampling on and off. */
  int no_thread_labels;                /**< Leave threads out of `/debug/pprof/heap` too. */
} jeheap_http_options;

/** What to send to the client. */
typedef struct jeheap_http_response {
  int status;               /**< Such as 200. */
  const char* content_type; /**< For the header of that name. */
  const char* body;         /**< It may hold NULs. */
  size_t body_size;         /**< In bytes. */
} jeheap_http_response;

/** Serves this process's heap through any HTTP server. Keep it off public interfaces. */
typedef struct jeheap_http jeheap_http;

/** It starts no thread, and opens no socket. */
jeheap_http* jeheap_http_new(const jeheap_http_options* options);
/** `target` is the path with its query. It blocks for the length of a delta, and gives failures to profile as
 * responses. */
jeheap_http_response* jeheap_http_handle(const jeheap_http* http, const char* method, const char* target,
                                         const char* body, size_t body_size);
/** Frees the response, with its texts. */
void jeheap_http_response_free(jeheap_http_response* response);
/** No request may still be at work. */
void jeheap_http_free(jeheap_http* http);

/* NOLINTEND(modernize-use-using) */
#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
