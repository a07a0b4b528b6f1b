// Finding a module's file, and refusing the wrong one.

#include <httplib.h>
#include <sys/stat.h>

#include <fmt/format.h>
#include <catch2/catch.hpp>
#include <random>
#include <thread>

#include "support/builds.hpp"
#include "support/pprof_file.hpp"

using namespace test;
using jeheap::Profile;
using jeheap::SymbolStatus;

namespace {

bool has_lines(const Profile& profile) { return jeheap::top(profile)[1].name == "shop::inlined_leaf"; }

void check_unnamed(const Profile& profile, SymbolStatus status, std::string_view advice) {
  const auto rows = jeheap::top(profile);
  CHECK(module_named(profile, "holder").status == status);
  CHECK_THAT(rows[0].name, Catch::StartsWith("holder+0x"));
  CHECK(rows.unnamed > 31 * mib);
  CHECK_THAT(join(rows.warnings), Catch::Contains("holder: 31.5 MiB") && Catch::Contains(std::string(advice)));
}

struct Holder {
  TempDir dir;
  std::string program;
  Words dumps;

  explicit Holder(const std::string& compiler = "g++ -O2 -g", const std::string& name = "bin/holder")
      : program(build_holder(dir, compiler, name)) {
    for (const std::string& allocator : allocators()) dumps.push_back(take_dump(dir, {program}, allocator));
  }

  // Strips the program, and returns its debug file.
  [[nodiscard]] std::string split_off(const std::string& name) const {
    fs::create_directories(fs::path(dir / name).parent_path());
    must_run({"objcopy", "--only-keep-debug", program, dir / name});
    must_run({"strip", program});
    return dir / name;
  }
  [[nodiscard]] std::string build_id() const { return module_named(named(dumps[0]), "holder").build_id; }
};

struct Host {
  TempDir dir;
  std::string library = dir / "my libs/libplugin.so";

  Host() {
    fs::create_directory(dir / "my libs");
    must_run({"gcc", "-O2", "-g", "-shared", "-fPIC", program_source("plugin.c"), "-o", library});
    must_run({"gcc", "-O2", "-g", program_source("host.c"), library, "-o", dir / "host"});
  }
};

}  // namespace

TEST_CASE("a moved program is missing until it is given, under any name, or in a sysroot") {
  const Holder holder;
  const fs::path copy = holder.dir / "root" / fs::path(holder.program).relative_path();
  fs::create_directories(copy.parent_path());
  fs::copy(holder.program, copy);
  fs::rename(holder.program, holder.dir / "some name");
  for (const std::string& dump : holder.dumps) {
    check_unnamed(named(dump), SymbolStatus::missing, "SymbolizerOptions::binaries");
    CHECK(has_lines(named(dump, {.binaries = {"/bin/true", holder.dir / "some name"}})));
    CHECK(has_lines(named(dump, {.sysroot = holder.dir / "root"})));
  }
  CHECK(error_of([&] { named(holder.dumps[0], {.binaries = {holder.program}}); }).code() == jeheap::ErrorCode::io);
}

TEST_CASE("a library is found with spaces in its path, and when deleted, by a copy or its debug file") {
  const Host host;
  fs::copy(host.library, host.dir / "copy");
  must_run({"objcopy", "--only-keep-debug", host.library, host.dir / "symbols"});
  for (const std::string& allocator : allocators()) {
    fs::copy(host.dir / "copy", host.library, fs::copy_options::overwrite_existing);
    CHECK(self_of(named(take_dump(host.dir, {host.dir / "host"}, allocator)), "plugin_secret") == 2 * mib);
    const std::string dump = take_dump(host.dir, {host.dir / "host", host.library}, allocator);
    CHECK(contains(warnings_of(named(dump)), "deleted while the program ran"));
    for (const char* given : {"copy", "symbols"})
      CHECK(self_of(named(dump, {.binaries = {host.dir / given}}), "plugin_secret") == 2 * mib);
  }
}

TEST_CASE("an address outside every sized symbol is not given the nearest name") {
  const Host host;
  must_run({"strip", host.library});
  const auto rows = jeheap::top(named(take_dump(host.dir, {host.dir / "host"}, allocators()[0])));
  CHECK_THAT(rows[0].name, Catch::StartsWith("libplugin.so+0x"));
  CHECK(rows[1].name == "plugin_entry");
  CHECK(contains(join(rows.warnings), "it is stripped"));
}

TEST_CASE("a frame that a signal interrupted is no sign of a wrong binary") {
  const Host host;
  for (const std::string& allocator : allocators()) {
    const auto rows = jeheap::top(named(take_dump(host.dir, {host.dir / "host", "signal"}, allocator)));
    CHECK(rows[0].name == "on_timer");
    CHECK(rows[0].callers == Words{"wait_for_timer", "main"});
  }
}

TEST_CASE("debug files are found by build id, by link, and when given") {
  const Holder holder(GENERATE("g++ -O2 -g", "clang++-19 -O2 -g -fuse-ld=lld -Wl,--build-id"));
  const std::string id = holder.build_id();
  const std::string debug = holder.split_off("debug/.build-id/" + id.substr(0, 2) + '/' + id.substr(2) + ".debug");
  for (const std::string& dump : holder.dumps) {
    check_unnamed(named(dump), SymbolStatus::missing, "it is stripped");
    CHECK(has_lines(named(dump, {.debug_dirs = {holder.dir / "debug"}})));
    CHECK(has_lines(named(dump, {.binaries = {debug}})));
  }
  fs::copy(debug, holder.dir / "bin/linked");
  must_run({"objcopy", "--add-gnu-debuglink=" + holder.dir / "bin/linked", holder.program});
  CHECK(has_lines(named(holder.dumps[0])));
  fs::remove(holder.program);
  CHECK(has_lines(named(holder.dumps[0], {.binaries = {debug}})));
}

TEST_CASE("a debuglink to another build's file is refused") {
  const std::string flags = GENERATE("g++ -O2 -g", "g++ -O2 -g -Wl,--build-id=none");
  const Holder holder(flags);
  const std::string debug = holder.split_off("bin/holder.dbg");
  must_run({"objcopy", "--add-gnu-debuglink=" + debug, holder.program});
  CHECK(has_lines(named(holder.dumps[0])));
  must_run({"objcopy", "--only-keep-debug", build_holder(holder.dir, flags + " -DREBUILT", "other"), debug});
  check_unnamed(named(holder.dumps[0]), SymbolStatus::missing, "belongs to another build");
  fs::remove(holder.program);
  check_unnamed(named(holder.dumps[0], {.binaries = {debug}}), SymbolStatus::mismatch, "not the build");
}

TEST_CASE("MiniDebugInfo gives function names") {
  const Holder holder;
  const std::string symbols = holder.split_off("mini");
  must_run({"strip", "--strip-debug", symbols});
  must_run({"xz", symbols});
  must_run({"objcopy", "--add-section", ".gnu_debugdata=" + symbols + ".xz", holder.program});
  const Profile profile = named(holder.dumps[0]);
  CHECK(module_named(profile, "holder").status == SymbolStatus::symbols);
  CHECK(self_of(profile, "shop::calls_inlined") == 8 * mib);
}

TEST_CASE("debuginfod is asked only when DEBUGINFOD_URLS is set") {
  const Holder holder;
  const std::string id = holder.build_id();
  static_cast<void>(holder.split_off("served/buildid/" + id + "/debuginfo"));
  httplib::Server server;
  server.set_mount_point("/", holder.dir / "served");
  const int port = server.bind_to_any_port("127.0.0.1");
  std::thread listener([&] { server.listen_after_bind(); });
  const std::string url = "http://127.0.0.1:" + std::to_string(port);
  write_file(holder.dir / "libdebuginfod.so.1", "");
  const Outcome with_no_client =
      jeheap_tool({holder.dumps[0]}, {.env = {{"DEBUGINFOD_URLS", url}, {"LD_LIBRARY_PATH", holder.dir.path()}}});
  const Outcome with = jeheap_tool({holder.dumps[0]}, {.env = {{"DEBUGINFOD_URLS", url}}});
  const Outcome without = jeheap_tool({holder.dumps[0]});
  server.stop();
  listener.join();
  CHECK(contains(with.out, "shop::inlined_leaf"));
  CHECK(!contains(without.out, "shop::"));
  CHECK(contains(with_no_client.err, "libdebuginfod1"));
  CHECK(!contains(with.err + without.err, "libdebuginfod1"));
}

TEST_CASE("a rebuilt program gives no names, unless that is overridden") {
  const std::string flags = GENERATE("g++ -O0 -g", "g++ -O2 -g", "clang++-19 -O2 -g -fuse-ld=lld");
  const Holder holder(flags);
  fs::copy(holder.program, holder.dir / "old");
  build_holder(holder.dir, flags + " -DREBUILT", "bin/holder");
  const std::string later = take_dump(holder.dir, {holder.program}, allocators()[0]);
  for (const std::string& dump : holder.dumps) {
    check_unnamed(named(dump), SymbolStatus::mismatch, "not the build that wrote the dump");
    CHECK(has_lines(named(dump, {.binaries = {holder.dir / "old"}})));
    const Profile forced = named(dump, {.ignore_mismatch = true});
    CHECK(module_named(forced, "holder").status == SymbolStatus::dwarf);
    CHECK(contains(warnings_of(forced), "may be wrong"));
  }
  CHECK(contains(warnings_of(named(later, {.binaries = {holder.dir / "old"}})), "matches no module"));

  const Outcome blind = jeheap_tool({"diff", holder.dumps[0], later});
  CHECK(blind.code == 2);
  CHECK(contains(blind.err, "--base-binary"));
  const Outcome matched = jeheap_tool({"diff", holder.dumps[0], later, "--base-binary", holder.dir / "old"});
  CHECK(matched.err.empty());
  CHECK_THAT(matched.out,
             Catch::Contains("shop::fill_vector") && !Catch::Contains("grew") && !Catch::Contains("shrank"));
}

TEST_CASE("a recorded build id decides, even where the calls agree") {
  const Holder holder;
  const std::string id = holder.build_id();
  const std::string text = read_file(holder.dumps[0]);
  const std::size_t code = text.rfind('\n', text.find(" r-xp ")) + 1;
  const auto with_id = [&](const std::string& recorded) {
    return named(write_file(holder.dir / "noted.heap", text + "JEHEAP_NOTES: 1\nbuild_id 0x" + text.substr(code, 12) +
                                                           ' ' + recorded + "\nend\n"));
  };
  CHECK(has_lines(with_id(id)));
  check_unnamed(with_id("00" + id), SymbolStatus::mismatch, "its build id is " + id);
}

TEST_CASE("a pipe, a device or a damaged file gives a warning, and no crash or hang") {
  const Holder holder("g++ -O2 -g" + std::string(GENERATE("", " -gz")));
  const std::string whole = read_file(holder.program);
  fs::remove(holder.program);
  REQUIRE(mkfifo(holder.program.c_str(), 0600) == 0);
  check_unnamed(named(holder.dumps[0]), SymbolStatus::missing, "not a regular file");
  fs::remove(holder.program);
  fs::create_symlink("/dev/zero", holder.program);
  check_unnamed(named(holder.dumps[0]), SymbolStatus::missing, "not a regular file");
  fs::remove(holder.program);
  write_file(holder.program, whole.substr(0, whole.size() / 2));
  check_unnamed(named(holder.dumps[0]), SymbolStatus::missing, "damaged");

  // Only the program is looked up, or the C library's debug information would take all the time.
  const Profile dump = jeheap::parse(replaced(read_file(holder.dumps[0]), " /usr/lib", " /absent"), "x");
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    std::string damaged = whole;
    const std::size_t span = trial % 3 == 0 ? 3000 : whole.size();  // the section headers, or anywhere
    for (int i = 0; i < 1 + trial % 60; ++i) damaged[whole.size() - 1 - random() % span] = static_cast<char>(random());
    write_file(holder.program, damaged);
    REQUIRE(jeheap::top(jeheap::Symbolizer().symbolize(dump)).total.value == Approx(dump.total().value));
  }
}

TEST_CASE("the cache gives the same answers, and no fault in it matters") {
  const Holder holder;
  const fs::path cache = holder.dir / "cache";
  const auto report = [&](const fs::path& where, std::uint64_t bytes = 1U << 30U) {
    return jeheap::to_json(jeheap::top(named(holder.dumps[0], {.cache_dir = where, .cache_bytes = bytes, .threads = 2}),
                                       {.by = jeheap::GroupBy::line}));
  };
  const std::string expected = report({});
  std::array<std::string, 4> results;
  {
    std::vector<std::jthread> racers;
    racers.reserve(results.size());
    for (std::string& result : results) racers.emplace_back([&] { result = report(cache); });
  }
  for (const std::string& result : results) CHECK(result == expected);
  REQUIRE(!files_in(cache).empty());

  // With the DWARF's names changed and the size kept, only the cache can still give the old ones.
  const std::string whole = read_file(holder.program);
  write_file(holder.program, replaced(whole, "inlined_leaf", "renamed_leaf"));
  CHECK(report(cache) == expected);
  write_file(holder.program, whole);

  for (const fs::path& file : files_in(cache))
    write_file(file, replaced(read_file(file), "fill_vector", "wrong_names"));
  CHECK(report(cache) == expected);
  CHECK(report(write_file(holder.dir / "not a directory", "x")) == expected);
  CHECK(report(holder.dir / "tiny", 10) == expected);
  CHECK(files_in(holder.dir / "tiny").empty());
}

TEST_CASE("link-time addresses under an endless mapping are named, as rust-jemalloc-pprof writes them") {
  const TempDir dir;
  const std::string source = write_file(dir / "leak.c", R"(
    #include <stdlib.h>
    void* volatile kept;
    void the_leak(void) { kept = malloc(1); }
    void bystander(void) { __asm__(".fill 20000, 1, 0x90"); }
    int main(void) { the_leak(); })");
  const std::string build_id = "0123456789abcdef";
  must_run(Words{"clang-19", "-g", "-Wl,--build-id=0x" + build_id, source, "-o", dir / "leak"} +
           GENERATE(Words{"-fuse-ld=lld"}, Words{"-no-pie"}, Words{"-fuse-ld=lld", "-no-pie"}));
  const std::string code = must_run({"objdump", "--disassemble=the_leak", dir / "leak"});
  const std::uint64_t after_call = std::stoull(code.substr(code.find('\n', code.find("\tcall"))), nullptr, 16);
  const auto leader = [&](std::uint64_t address) {
    const PprofFile file{.samples = {{{fmt::format("{:x}", address), fmt::format("{:x}", address)}, 1}},
                         .program = dir / "leak",
                         .build_id = build_id};
    return jeheap::top(named(write_file(dir / "leak.pb", file.bytes())))[0].name;
  };
  CHECK(leader(after_call - 1) == "the_leak");
  // The build id is right, but no call is there.
  CHECK_THAT(leader(after_call + 4096), Catch::StartsWith("leak+0x"));
}
