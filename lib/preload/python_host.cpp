#include "preload/python_host.hpp"

#include <algorithm>
#include <cstdlib>

#include <array>
#include <utility>
#include "base/text.hpp"

// Weak, so they are null in any other program. None has changed since it first appeared.
extern "C" {
struct PyMethod {
  const char* name;
  void* (*call)(void* self, void* arguments);
  int flags;
  const char* documentation;
};
#define PYTHON_API [[gnu::weak, gnu::visibility("default")]]
PYTHON_API int PySys_AddAuditHook(int (*hook)(const char* event, void* arguments, void* data), void* data);
PYTHON_API void* PyImport_ImportModule(const char* name);
PYTHON_API void* PyCFunction_NewEx(PyMethod* method, void* self, void* module);
PYTHON_API void* PyObject_CallMethod(void* object, const char* name, const char* format, ...);
PYTHON_API void* PyBool_FromLong(long value);
PYTHON_API void PyErr_Clear();
PYTHON_API void Py_DecRef(void* object);
PYTHON_API void* PyDict_New();
PYTHON_API void* PyTuple_GetItem(void* tuple, ssize_t index);
PYTHON_API void* PyRun_StringFlags(const char* code, int start, void* globals, void* locals, void* flags);
PYTHON_API int Py_IsInitialized();
PYTHON_API int PyGILState_Check();
PYTHON_API void* PyInterpreterState_Get();
PYTHON_API void* PyInterpreterState_ThreadHead(void* interpreter);
PYTHON_API extern void* PyExc_RecursionError;
PYTHON_API extern const unsigned long Py_Version;
PYTHON_API void _Py_NegativeRefcount();  // NOLINT(bugprone-reserved-identifier): only in a debug build
PYTHON_API void _Py_DecRefShared();      // NOLINT(bugprone-reserved-identifier): only in a free-threaded build
}

namespace jeheap::detail {
namespace {

constinit PythonEvents python_events = {};
/// They name Python's functions, and make each call a call in C too.
constinit bool has_trampolines = false;

bool is_python_from(unsigned long version) { return &Py_Version != nullptr && Py_Version >= version; }
constexpr unsigned long python_3_12 = 0x030c'0000;
constexpr unsigned long python_3_12_3 = 0x030c'0300;

// Before 3.12.3 the limit on recursion in C is 1,500 at most, of which each call through a trampoline takes two. So a
// script would not get as deep as Python allows. This gives the newest thread the limit of later releases.
void raise_limit_of_newest_thread() {
  struct ThreadStateOf312 {
    std::array<void*, 3> links;
    unsigned status;
    int python_calls_left;
    int python_limit;
    int c_calls_left;
  };
  constexpr int early_limit = 1500;
  constexpr int later_limit = 10'000;
  if (!has_trampolines || is_python_from(python_3_12_3) || Py_IsInitialized() == 0 || PyGILState_Check() == 0) return;
  auto* const state = static_cast<ThreadStateOf312*>(PyInterpreterState_ThreadHead(PyInterpreterState_Get()));
  const bool is_unused = state->python_calls_left == state->python_limit;
  if (is_unused && state->c_calls_left <= early_limit) state->c_calls_left = later_limit;
}

void register_last_dump() {
  constexpr int takes_no_arguments = 4;
  static constinit PyMethod method = {
      "jeheap", [](void*, void*) { return python_events.before_finalizing(), PyBool_FromLong(0); }, takes_no_arguments,
      nullptr};
  void* const module = PyImport_ImportModule("atexit");
  void* const function = module != nullptr ? PyCFunction_NewEx(&method, nullptr, nullptr) : nullptr;
  if (function == nullptr || PyObject_CallMethod(module, "register", "O", function) == nullptr) PyErr_Clear();
}

// Python warns of a fork in a process with threads. That is silenced just before each, if the only other thread is
// ours. A filter from the start would turn off unittest's warnings, and be lost when a test resets the filters.
void filter_warning_of_fork() {
  constexpr const char* code = R"(
import os, warnings
ours = r'This process \(pid=\d+\) is multi-thr'
warnings.filters[:] = [one for one in warnings.filters if getattr(one[1], 'pattern', '') != ours]
if os.stat('/proc/self/task').st_nlink == 4:
    warnings.filterwarnings('ignore', ours, DeprecationWarning)
)";
  constexpr int as_a_file = 257;
  void* const names = PyDict_New();
  void* const result = names != nullptr ? PyRun_StringFlags(code, as_a_file, names, names, nullptr) : nullptr;
  if (result == nullptr) PyErr_Clear();
  Py_DecRef(result);
  Py_DecRef(names);
}

// An audit hook is the one thing that can be set before the interpreter starts, and these events come once it has.
int on_event(const char* name, void* arguments, void* /*data*/) {
  static constinit bool has_begun = false;
  const std::string_view event = name;
  if (event.starts_with("cpython.run_") && !std::exchange(has_begun, true)) {
    raise_limit_of_newest_thread();
    register_last_dump();
  }
  if (event.starts_with("os.fork") && is_python_from(python_3_12)) filter_warning_of_fork();
  if (event == "sys.excepthook" && has_trampolines && PyTuple_GetItem(arguments, 1) == PyExc_RecursionError)
    python_events.on_recursion_error();
  return 0;
}

// Python frees its record of a hook with whichever allocator it has by then, and a debugging one would abort.
bool keeps_its_allocator(std::span<char* const> arguments) {
  const auto asks_for_debugging = [](std::string_view word) { return word == "dev" || word.ends_with("Xdev"); };
  const char* const allocator = std::getenv("PYTHONMALLOC");
  return !arguments.empty() && file_name(arguments[0]).starts_with("python") && _Py_NegativeRefcount == nullptr &&
         (allocator == nullptr || !contains(allocator, "debug")) && std::getenv("PYTHONDEVMODE") == nullptr &&
         std::ranges::none_of(arguments, asks_for_debugging);
}

}  // namespace

void join_python(std::span<char* const> arguments, PythonEvents events) {
  if (PySys_AddAuditHook == nullptr) return;
  python_events = events;
  const auto is_set_to = [](const char* name, std::string_view value) {
    const char* const text = std::getenv(name);
    return text != nullptr && text == value;
  };
  has_trampolines = is_python_from(python_3_12) && is_set_to("PYTHONPERFSUPPORT", "1");
  // Without the global lock, Python refuses to start with any allocator but its own.
  if (_Py_DecRefShared != nullptr && is_set_to("PYTHONMALLOC", "malloc")) setenv("PYTHONMALLOC", "", 1);
  if (keeps_its_allocator(arguments)) PySys_AddAuditHook(on_event, nullptr);
}

std::size_t before_python_thread() {
  raise_limit_of_newest_thread();
  // Without trampolines, calls from Python to Python take no room on the stack, so scripts get by on small ones.
  constexpr std::size_t usual_stack = 8U << 20U;
  return has_trampolines ? usual_stack : 0;
}

}  // namespace jeheap::detail
