#include "model/frames/script_names.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace jeheap::detail {
namespace {

// `py::Class.method:/app/main.py`
std::string_view python_file(std::string_view name) {
  const std::size_t colon = name.find(':', 4);
  return name.starts_with("py::") && colon != std::string_view::npos && name.substr(colon, 2) != "::"
             ? name.substr(colon + 1)
             : "";
}

// `JS:~name /app/main.js:2:14`, where the sign tells the compiler's tier, and the name may be empty or have blanks.
ScriptFunction read_javascript(std::string_view rest) {
  // Later versions put `o` before the sign for code that took over a running loop, and `'` after it for specialised
  // code.
  if (rest.starts_with("o*") || rest.starts_with("o+")) rest.remove_prefix(1);
  rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of("~^+*'")));
  const std::size_t blank = std::min({rest.find(" /"), rest.find(" file:"), rest.rfind(' ')});
  std::string_view file = blank == std::string_view::npos ? "" : rest.substr(blank + 1);
  for (int numbers = 0; numbers < 2; ++numbers) file = file.substr(0, file.rfind(':'));
  const std::string name = (blank == 0 ? "JS:(anonymous)" : "JS:") + std::string(rest);
  return {short_script_name(name), name, std::string(file)};
}

}  // namespace

ScriptFunction read_script_name(std::string_view entry) {
  if (std::string_view rest = entry; consume(rest, "JS:") || consume(rest, "LazyCompile:") ||
                                     consume(rest, "Script:") || consume(rest, "InterpretedFunction:") ||
                                     consume(rest, "Function:") || consume(rest, "Eval:")) {
    return read_javascript(rest);
  }
  // The JVM's interpreter runs any method, so charging its caller would be wrong.
  if (entry == "Interpreter") return {"java::(interpreted method)", "java::(interpreted method)", {}};
  // `void app.Main.run(int)`
  if (const std::string_view head = entry.substr(0, entry.find('('));
      entry.ends_with(')') && std::ranges::count(head, ' ') == 1 && contains(head, ".") && !contains(head, ":")) {
    const std::size_t start = head.find(' ') + 1;
    return {"java::" + std::string(head.substr(start)), "java::" + std::string(entry.substr(start)), {}};
  }
  return {is_script_function(entry) ? short_script_name(entry) : std::string(entry), std::string(entry),
          std::string(python_file(entry))};
}

bool is_script_function(std::string_view name) {
  if (name.starts_with("java::"))
    return name.find_first_of(".(") != std::string_view::npos && name.find("::", 6) == std::string_view::npos;
  return !python_file(name).empty() || (name.starts_with("JS:") && !name.starts_with("JS::"));
}

std::string short_script_name(std::string_view full_name) {
  if (full_name.starts_with("java::")) return std::string(full_name.substr(0, full_name.find('(', 7)));
  for (const std::string_view packages : {"/site-packages/", "/dist-packages/", "/node_modules/"}) {
    const std::size_t end = full_name.find(packages);
    if (end == std::string_view::npos) continue;
    const std::size_t start = std::min(full_name.find("file:/"), full_name.find('/'));
    return std::string(full_name.substr(0, std::min(start, end))) += full_name.substr(end + packages.size());
  }
  return std::string(full_name);
}

bool is_standard_script_function(std::string_view name) {
  if (const std::string_view file = python_file(name); !file.empty()) {
    return file.starts_with("<frozen ") || (contains(file, "/python3.") && contains(file, "/lib"));
  }
  if (!consume(name, "java::")) return contains(name, " node:");
  return starts_with_one_of(name, {"java.", "javax.", "jdk.", "sun.", "com.sun."});
}

bool is_interpreter_module(const Module& module) {
  std::string_view name = file_name(module.path);
  consume(name, "lib");
  name = name.substr(0, name.find_first_of(".0123456789"));
  return is_one_of(name, {"python", "node", "nodejs", "java", "jvm", "jli"});
}

}  // namespace jeheap::detail
