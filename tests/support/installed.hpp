#pragma once

#include "support/fixtures.hpp"

namespace test {

/// The build, installed outside the checkout.
struct Installed {
  TempDir root;
  fs::path prefix;
  fs::path libraries;

  Installed() {
    must_run({"meson", "install", "-C", built_file(""), "--no-rebuild", "--destdir", root.path()});
    for (const auto& entry : fs::recursive_directory_iterator(root.path())) {
      if (entry.path().filename() == "libjeheap.so") libraries = entry.path().parent_path();
      if (entry.path().filename() == "include") prefix = entry.path().parent_path();
    }
    for (const fs::path& file : files_in(libraries / "pkgconfig")) {
      write_file(file, replaced(read_file(file), "prefix=/", "prefix=" + root.path().string() + '/'));
    }
  }

  [[nodiscard]] Launch finding() const {
    return {.env = {{"PKG_CONFIG_PATH", libraries / "pkgconfig"}, {"CMAKE_PREFIX_PATH", prefix}}};
  }
};

inline const Installed& installed() {
  static const Installed once;
  return once;
}

}  // namespace test
