#include "preload/python_exit.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/text.hpp"

// Weak, so they are null in any other program. None has changed since Python 3.8.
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
PYTHON_API void _Py_NegativeRefcount();  // NOLINT(bugprone-reserved-identifier): only in a debug build
}

namespace jeheap::detail {
namespace {

void (*at_finalization)() = nullptr;

// An audit hook is the one thing that can be set before the interpreter starts, and these events come once it has.
int on_event(const char* event, void* /*arguments*/, void* /*data*/) {
  static constinit bool registered = false;
  if (registered || !std::string_view(event).starts_with("cpython.run_")) return 0;
  registered = true;
  constexpr int takes_no_arguments = 4;
  static constinit PyMethod method = {"jeheap", [](void*, void*) { return at_finalization(), PyBool_FromLong(0); },
                                      takes_no_arguments, nullptr};
  void* const module = PyImport_ImportModule("atexit");
  void* const function = module != nullptr ? PyCFunction_NewEx(&method, nullptr, nullptr) : nullptr;
  if (function == nullptr || PyObject_CallMethod(module, "register", "O", function) == nullptr) PyErr_Clear();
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

void before_python_finalizes(std::span<char* const> arguments, void (*action)()) {
  at_finalization = action;
  if (PySys_AddAuditHook != nullptr && keeps_its_allocator(arguments)) PySys_AddAuditHook(on_event, nullptr);
}

}  // namespace jeheap::detail
