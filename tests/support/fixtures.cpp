#include "support/fixtures.hpp"

#include <iostream>

#include <catch2/catch.hpp>

namespace test {

fs::path source_file(const fs::path& relative) { return SOURCE_DIR / relative; }
fs::path built_file(const fs::path& relative) { return BUILD_DIR / relative; }

void skip(std::string_view reason) {
  std::cerr << "skipped: " << Catch::getResultCapture().getCurrentTestName() << " -- " << reason << '\n';
  SUCCEED(reason);
}

const Words& allocators() {
  static const fs::path prefix = REFERENCE_JEMALLOC;
  static const Words list =
      prefix.empty() ? Words{"libjemalloc.so.2"} : Words{"libjemalloc.so.2", prefix / "lib/libjemalloc.so.2"};
  if (prefix.empty()) skip("the option reference_jemalloc is not set, so only the system's jemalloc is tried");
  return list;
}

std::string jemalloc_variant(const std::string& name) {
  const std::string library = REFERENCE_JEMALLOC "-" + name + "/lib/libjemalloc.so.2";
  return allocators().size() > 1 && fs::exists(library) ? library : "";
}

Words every_jemalloc() {
  const Words others = {jemalloc_variant("5.2.1"), jemalloc_variant("5.3.1")};
  if (!others[0].empty() && !others[1].empty()) return allocators() + others;
  skip(needs_other_versions);
  return allocators();
}

std::string take_dump(const TempDir& directory, const Words& command, const std::string& allocator,
                      const std::string& options) {
  static int serial = 0;
  const fs::path folder = directory / ("dumps" + std::to_string(serial++));
  fs::create_directory(folder);
  const std::string configuration = "prof:true,prof_final:true," + options;
  must_run(command,
           {.env = {{"LD_PRELOAD", allocator}, {"MALLOC_CONF", configuration}, {"JE_MALLOC_CONF", configuration}},
            .directory = folder});
  return files_in(folder, ".f.heap").at(0);
}

std::string conda_file(const fs::path& relative) {
  const fs::path path = source_file("build" / relative);
  return fs::exists(path) ? path.string() : "";
}

bool has_namespaces() { return run({"unshare", "-rm", "true"}).code == 0; }

Outcome jeheap_tool(const Words& arguments, const Launch& launch) {
  return run(Words{built_file("tools/jeheap")} + arguments, launch);
}

double jeprof_total(const Words& arguments) {
  const std::string text = must_run(Words{"jeprof", "--text", "--show_bytes"} + arguments);
  return std::stod(text.substr(text.find("Total: ") + 7));
}

jeheap::ModuleInfo module_named(const jeheap::Profile& profile, std::string_view part) {
  for (const jeheap::ModuleInfo& module : profile.modules()) {
    if (contains(fs::path(module.path).filename().native(), part)) return module;
  }
  throw std::runtime_error("no module is named like " + std::string(part));
}

jeheap::Error error_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const jeheap::Error& error) {
    return error;
  }
  throw std::runtime_error("the call threw no jeheap::Error");
}

}  // namespace test
