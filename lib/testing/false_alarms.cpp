#include "testing/false_alarms.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace jeheap::detail {
namespace {

using namespace std::string_view_literals;

// Without leading underscores. None returns memory for its caller to free, and only `dlopen` runs the user's code.
constexpr std::array keepers = {
    // Streams' buffers; a stream that is left open is still reported.
    "IO_file_doallocate"sv, "IO_wfile_doallocate"sv,
    // Threads and their storage.
    "pthread_create"sv, "dl_allocate_tls"sv, "tls_get_addr"sv, "cxa_thread_atexit_impl"sv, "pthread_setspecific"sv,
    "cxa_atexit"sv, "register_atfork"sv,
    // The loader.
    "dlopen"sv, "dlmopen"sv, "dlsym"sv, "dlvsym"sv, "dlerror"sv, "dl_catch_exception"sv, "dl_catch_error"sv,
    // Locales, character sets and messages.
    "setlocale"sv, "btowc"sv, "wctob"sv, "mbrtowc"sv, "wcrtomb"sv, "mbsrtowcs"sv, "wcsrtombs"sv, "mbsnrtowcs"sv,
    "wcsnrtombs"sv, "strerror"sv, "strerror_l"sv, "strerror_r"sv, "strsignal"sv, "perror"sv,
    // Time zones.
    "tzset"sv, "mktime"sv, "timelocal"sv, "timegm"sv, "strftime"sv, "strftime_l"sv, "syslog"sv,
    // Users, groups and hosts.
    "getpwuid"sv, "getpwuid_r"sv, "getpwnam"sv, "getpwnam_r"sv, "getgrgid"sv, "getgrgid_r"sv, "getgrnam"sv,
    "getgrnam_r"sv, "gethostbyname"sv, "nss_database_get"sv, "resolv_context_get"sv};

bool is_runtime_file(const char* path) {
  const std::string_view name = file_name(path == nullptr ? "" : path);
  return name.starts_with("libc.so") || name.starts_with("ld-linux") || name.starts_with("libpthread.so") ||
         name.starts_with("libdl.so");
}

bool is_framework(std::string_view name) { return name.starts_with("Catch::") || name.starts_with("testing::"); }

// Without lines, what was inlined into a template cannot be seen. It can be the user's only if one of its types is.
bool could_inline_user_code(std::string_view full_name) {
  constexpr std::string_view familiar =
      " Catch testing std __gnu_cxx void bool char short int long unsigned signed float double const clone abi ";
  if (!contains(full_name, "<")) return false;
  const auto in_framework_namespace = [&](std::size_t at) {
    return full_name.substr(0, at).ends_with("::(") || full_name.substr(0, at).ends_with("::(anonymous ");
  };
  for (std::size_t at = 0, end = 0; at < full_name.size(); at = end + 1) {
    for (end = at; end < full_name.size() && (is_alnum(full_name[end]) || full_name[end] == '_');) ++end;
    const bool starts_name = end > at && !is_digit(full_name[at]) &&
                             (at == 0 || (full_name[at - 1] != ':' && full_name[at - 1] != '.')) &&
                             !in_framework_namespace(at);
    if (starts_name && !contains(familiar, ' ' + std::string(full_name.substr(at, end - at)) + ' ')) return true;
  }
  return false;
}

}  // namespace

bool is_runtime_state(std::span<const std::uint64_t> stack) {
  bool callee_in_runtime = false;
  for (const std::uint64_t address : stack) {
    Dl_info where = {};
    const bool in_runtime =
        dladdr(reinterpret_cast<void*>(address - 1), &where) != 0 && is_runtime_file(where.dli_fname);
    std::string_view name = in_runtime && where.dli_sname != nullptr ? where.dli_sname : "";
    name.remove_prefix(std::min(name.find_first_not_of('_'), name.size()));
    // `newlocale` allocates the caller's object itself, and the data that stays loaded through other functions.
    if (std::ranges::find(keepers, name) != keepers.end() || (name == "newlocale" && callee_in_runtime)) return true;
    callee_in_runtime = in_runtime;
  }
  return false;
}

bool runs_user_code(std::string_view name) {
  if (name.starts_with("jeheap::v1::check_")) return true;
  if (!is_framework(name)) return false;
  const std::string_view function = name.substr(name.rfind("::") + 2);
  constexpr std::array starts = {"invoke"sv,     "Invoke"sv,  "UntypedInvoke"sv, "run"sv,       "Run"sv,
                                 "CreateTest"sv, "Perform"sv, "Call"sv,          "operator()"sv};
  return contains(function, "ExceptionsInMethodIfSupported") ||
         std::ranges::any_of(starts, [&](std::string_view start) { return function.starts_with(start); });
}

bool is_framework_state(const ProfileData& data, const Sites& sites, std::span<const SiteId> frames) {
  const auto name_of = [&](SiteId site) {
    return sites[site].frame == nullptr ? "" : data.text(data.functions[sites[site].frame->function].name);
  };
  // A generator's values live until the next test case starts, and a thread_local until its thread ends.
  const auto lasts = [&](SiteId site) {
    return name_of(site).starts_with("Catch::Generators::") || name_of(site) == "__tls_init" ||
           name_of(site).starts_with("TLS init function");
  };
  if (std::ranges::any_of(frames, lasts)) return true;

  // Every test has the framework further out, so only the frame that is charged counts.
  const auto charged = std::ranges::find_if(frames, [&](SiteId site) { return !sites[site].standard; });
  if (charged == frames.end()) return false;
  const std::string_view module = file_name(data.modules[data.locations[sites[*charged].location].module].path);
  if (sites[*charged].frame == nullptr)
    return module.starts_with("libCatch2") || module.starts_with("libgtest") || module.starts_with("libgmock");
  if (!is_framework(name_of(*charged))) return false;
  // A test that ends in a tail call has no frame, and its leak would seem to be its runner's. Only the runner's copies
  // of names pass: no test can end in making a string without keeping the string itself somewhere.
  if (runs_user_code(name_of(*charged))) {
    return charged != frames.begin() &&
           (name_of(*std::prev(charged)).ends_with("basic_string::_M_construct") ||
            name_of(*std::prev(charged)).ends_with("basic_string::basic_string")) &&
           name_of(*charged).starts_with("Catch::RunContext::");
  }
  const Frame& frame = *sites[*charged].frame;
  return frame.line != 0 || !could_inline_user_code(data.text(data.functions[frame.function].full_name));
}

}  // namespace jeheap::detail
