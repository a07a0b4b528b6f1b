#include "testing/false_alarms.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "testing/library_calls.hpp"
#include "testing/named_stacks.hpp"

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

bool is_framework_module(std::string_view path) {
  return starts_with_one_of(file_name(path), {"libCatch2", "libgtest", "libgmock", "libboost_unit_test"});
}

// Without lines, what was inlined into a template cannot be seen. It can be the user's only if one of its types is.
bool could_inline_user_code(std::string_view full_name) {
  constexpr std::string_view familiar =
      " Catch testing doctest boost std __gnu_cxx void bool char short int long unsigned signed float double const "
      "clone abi ";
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

// This goes by the running process's exported symbols alone, so that it needs no file and no debug package.
bool is_runtime_state(std::span<const std::uint64_t> stack) {
  bool callee_in_runtime = false;
  for (const std::uint64_t address : stack) {
    const std::optional<std::string_view> name = c_library_function_at(address - 1);
    // `newlocale` allocates the caller's object itself, and the data that stays loaded through other functions.
    if (name && (std::ranges::count(keepers, *name) != 0 || (*name == "newlocale" && callee_in_runtime))) return true;
    callee_in_runtime = name.has_value();
  }
  return false;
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
  // What runs once is an initialiser, unless it is a future's task.
  const auto once = std::ranges::find_if(frames, [&](SiteId site) { return name_of(site) == "pthread_once"; });
  const auto is_of_future = [&](SiteId site) { return name_of(site).starts_with("std::__future_base::"); };
  if (once != frames.end() && std::none_of(frames.begin(), once, is_of_future)) return true;

  // Every test has the framework further out, so only the frame that is charged counts.
  const auto charged = std::ranges::find_if(frames, [&](SiteId site) { return !sites[site].standard; });
  if (charged == frames.end()) return false;
  const std::string_view module = file_name(sites.module_of(*charged).path);
  if (sites[*charged].frame == nullptr) return is_framework_module(module);
  if (!is_framework(name_of(*charged))) return false;
  // A test that ends in a tail call has no frame, and its leak would seem to be its runner's. So does a reporter. Only
  // the framework's own containers pass, and the runner's copies of names: no test can end in making a string without
  // keeping the string itself somewhere.
  if (runs_user_code(name_of(*charged))) {
    if (charged == frames.begin() || !name_of(*charged).starts_with("Catch::RunContext::")) return false;
    const SiteId callee = *std::prev(charged);
    return name_of(callee).ends_with("basic_string::_M_construct") ||
           name_of(callee).ends_with("basic_string::basic_string") ||
           contains(sites.label(callee, true), "std::vector<Catch::");
  }
  const Frame& frame = *sites[*charged].frame;
  return frame.line != 0 || !could_inline_user_code(data.text(data.functions[frame.function].full_name));
}

StackKind kind_by_frames(const NamedStacks& named, std::size_t index) {
  const std::vector<SiteId> frames = named.frames(index);
  const Sites& sites = named.sites();
  if (is_framework_state(named.data(), sites, frames)) return StackKind::false_alarm;
  const auto users = std::ranges::find_if(frames, [&](SiteId site) { return !sites[site].standard; });
  const auto grows_stream = [&](SiteId site) {
    return contains(sites.label(site, false), "basic_stringbuf::overflow");
  };
  if (std::any_of(frames.begin(), users, grows_stream)) return StackKind::string_stream;
  if (frames.empty() || !is_c_library_file(sites.module_of(frames[0]).path)) return StackKind::programs;
  // These return what they allocate. The C library may then be left with a pointer to it, as by `strtok`.
  constexpr std::array givers = {"dup"sv,      "printf"sv,   "scanf"sv,  "getline"sv,
                                 "getdelim"sv, "realpath"sv, "getcwd"sv, "reallocarray"sv};
  const std::string call = c_library_call_in(named.addresses(index));
  return std::ranges::any_of(givers, [&](std::string_view part) { return contains(call, part); })
             ? StackKind::programs
             : StackKind::inside_c_library;
}

// Never destroyed, as a check may end in a static's destructor.
std::map<StackRef, StackKind>& known_kinds() {
  static auto* const kinds = new std::map<StackRef, StackKind>();
  return *kinds;
}

}  // namespace

// Each step is dearer than the last, and is taken only for what the last has left.
void judge_stacks(const std::set<StackRef>& stacks) {
  std::set<StackRef> open;
  for (const StackRef stack : stacks) {
    const auto [known, is_new] = known_kinds().try_emplace(stack, StackKind::programs);
    if (is_new && is_runtime_state(addresses_of(stack))) known->second = StackKind::false_alarm;
    if (is_new && known->second == StackKind::programs) open.insert(stack);
  }
  for (const Naming naming : {Naming::symbols, Naming::lines}) {
    const NamedStacks named(open, naming);
    std::size_t index = 0;
    for (const StackRef stack : open) known_kinds()[stack] = kind_by_frames(named, index++);
    std::erase_if(open, [](StackRef stack) { return kind_of(stack) == StackKind::false_alarm; });
  }
}

StackKind kind_of(StackRef stack) { return known_kinds().at(stack); }

bool is_framework(std::string_view function) {
  return starts_with_one_of(function, {"Catch::", "testing::", "doctest::", "boost::unit_test::", "boost::test_tools::",
                                       "boost::execution_monitor::", "boost::detail::function::",
                                       "boost::detail::forward::", "boost::function0::"});
}

bool is_frameworks_variable(std::string_view module, std::string_view name) {
  return is_framework(name) || is_framework_module(module);
}

bool runs_user_code(std::string_view name) {
  if (name.starts_with("jeheap::v1::check_") || name.starts_with("jeheap::detail::run_block")) return true;
  if (!is_framework(name)) return false;
  const std::string_view function = name.substr(name.rfind("::") + 2);
  return contains(function, "ExceptionsInMethodIfSupported") ||
         starts_with_one_of(function, {"invoke", "Invoke", "UntypedInvoke", "run", "Run", "CreateTest", "Perform",
                                       "Call", "operator()"});
}

}  // namespace jeheap::detail
