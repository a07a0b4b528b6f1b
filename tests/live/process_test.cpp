// Profiles from running processes and cores.

#include <fmt/format.h>

#include <fstream>
#include <jeheap/process.hpp>
#include <random>

#include "process/jemalloc_layout.hpp"
#include "support/installed.hpp"
#include "support/targets.hpp"

using namespace test;
using Catch::Contains;

namespace {

// Each stack with its counts, and each thread's line of the header, whatever their order.
Words records_in(const std::string& file) {
  const std::string text = read_file(file);
  Words records = split(text.substr(0, text.find("\nMAPPED_LIBRARIES")), '@');
  const Words header = split(records.at(0), '\n');
  records.erase(records.begin());
  std::ranges::sort(records);
  return header + records;
}

Words records_from(const std::string& input, const TempDir& dir) {
  must_run({built_file("tools/jeheap"), "dump", input, "-o", dir / "ours.heap"});
  return records_in(dir / "ours.heap");
}

std::string refusal_of(const Words& arguments) {
  const Outcome outcome = jeheap_tool(arguments);
  CHECK(outcome.code == 2);
  CHECK(outcome.out.empty());
  return outcome.err;
}

std::string state_of(const std::string& pid) {
  const std::string stat = read_file("/proc/" + pid + "/stat");
  return stat.substr(stat.rfind(')') + 2, 1);
}

}  // namespace

TEST_CASE("what we know of jemalloc's structures is what its own headers say") {
  using namespace jeheap::detail;
  const auto [build, layout] = GENERATE(
      table<std::string, JemallocLayout>({{"5.2.1", layout_5_2}, {"", layout_5_3_0}, {"5.3.1", layout_5_3_1}}));
  const fs::path library = build.empty() ? allocators().back() : jemalloc_variant(build);
  const fs::path headers = library.parent_path().parent_path() / "private-include";
  SKIP_UNLESS(fs::exists(headers), needs_other_versions);
  const bool is_old = !layout.has_weights;
  const std::string extent = is_old ? "extent_t, " : "edata_t, ";
  const std::string bits = is_old ? "EXTENT_BITS_" : "EDATA_BITS_";
  const auto place = [](const std::string& field) { return "offsetof(" + field + ')'; };
  const std::vector<std::pair<std::string, std::size_t>> facts = {
      {place("prof_gctx_t, tctxs"), layout.stack_sites},
      {place("prof_gctx_t, bt"), layout.stack_key},
      {place("prof_gctx_t, vec"), layout.stack_key + 16},
      {place("prof_tctx_t, tdata"), layout.site_thread},
      {place("prof_tctx_t, thr_uid"), layout.site_thread_number},
      {place("prof_tctx_t, cnts"), layout.site_counters},
      {place("prof_cnt_t, curbytes"), is_old ? 8 : 16},
      {place("prof_cnt_t, accumobjs"), is_old ? 16 : 32},
      {place("prof_tctx_t, gctx"), layout.site_stack},
      {place("prof_tctx_t, tctx_link"), layout.site_children},
      {place("prof_tctx_t, state"), layout.site_state},
      {place("prof_tdata_t, thr_uid"), layout.thread_number},
      {place("prof_tdata_t, thr_discrim"), layout.thread_resets},
      {place("prof_tdata_t, tdata_link"), layout.thread_children},
      {place("prof_tdata_t, bt2tctx"), layout.thread_sites},
      {place("prof_tdata_t, thread_name"), layout.thread_name},
      {"sizeof(((prof_tdata_t*)0)->thread_name)", layout.has_inline_name ? 16 : 8},
      {place("prof_tdata_t, expired"), layout.thread_expired},
      {place("ckh_t, count"), layout.table_count},
      {place("ckh_t, lg_curbuckets"), layout.table_lg_buckets},
      {place("ckh_t, hash"), layout.table_hash},
      {place("ckh_t, keycomp"), layout.table_compare},
      {place("ckh_t, tab"), layout.table_cells},
      {"sizeof(ckh_t)", layout.table_size},
      {"1 << LG_CKH_BUCKET_CELLS", layout.cells_in_bucket},
      {place(extent + "e_addr"), layout.extent_address},
      {place(extent + "e_size_esn"), layout.extent_bytes},
      {place(extent + "e_slab_data"), layout.extent_bitmap},
      {is_old ? "SC_LG_TINY_MIN" : "LG_PAGE - SC_LG_SLAB_MAXREGS", 3},
      {"SC_LARGE_MINCLASS / PAGE", JemallocPages().smallest_large() / JemallocPages().size()},
      {"RTREE_HEIGHT", 2},
      {"LG_VADDR", JemallocPages::address_bits},
      {place(extent + (is_old ? "e_alloc_time" : "e_prof_info.e_prof_alloc_time")), layout.extent_birth},
      {place(extent + (is_old ? "e_prof_tctx" : "e_prof_info.e_prof_tctx")), layout.extent_site},
      {bits + "SLAB_SHIFT", layout.slab_shift},
      {bits + "STATE_SHIFT", layout.state_shift},
      {bits + "STATE_WIDTH", layout.state_bits},
      {bits + "SZIND_SHIFT", layout.class_shift},
      {bits + "SZIND_WIDTH", layout.class_bits},
      {bits + "NFREE_SHIFT", layout.free_shift},
      {"LG_PAGE - " + bits + "NFREE_WIDTH", JemallocPages().shift - JemallocPages().free_bits()},
      {"sizeof(cache_bin_t)", 24},
      {place(is_old ? "cache_bin_t, ncached" : "cache_bin_t, low_bits_full"), is_old ? 4 : 18},
      {place(is_old ? "cache_bin_t, avail" : "cache_bin_t, low_bits_empty"), is_old ? 16 : 20}};
  std::string code =
      "#include <jemalloc/internal/jemalloc_preamble.h>\n#include <jemalloc/internal/jemalloc_internal_includes.h>\n";
  if (!is_old) code += "#include <jemalloc/internal/prof_data.h>\n";
  for (const auto& [expression, value] : facts)
    code += fmt::format("_Static_assert(({0}) == {1}, \"{0}\");\n", expression, value);
  const Outcome outcome =
      run({"gcc", "-D_GNU_SOURCE", "-fsyntax-only", "-w", "-xc", "-I", headers, "-"}, {.input = code});
  INFO(outcome.err);
  CHECK(outcome.code == 0);
}

TEST_CASE("a pid, a gcore file and the kernel's core each give the counts of prof.dump") {
  const std::string allocator = GENERATE(from_range(every_jemalloc()));
  const auto [options, more] = GENERATE(table<std::string, Words>(
      {{"lg_prof_sample:12,prof_accum:true", {}}, {"lg_prof_sample:0", {"reset"}}, {"prof_unbias:false", {}}}));
  CAPTURE(allocator, options);
  ReadyProcess target(Words{read_target(), "dump", "theirs.heap"} + more, "prof:true," + options, allocator);
  const Words theirs = records_in(target.dir / "theirs.heap");
  CHECK_THAT(join(theirs), Contains(" the worker"));
  CHECK(records_from(target.input(), target.dir) == theirs);
  const Words by_thread = {"top", "--by", "thread", "--no-symbolize"};
  CHECK(json_of(by_thread + Words{target.input()})["total"] ==
        json_of(by_thread + Words{target.dir / "ours.heap"})["total"]);
  CHECK(jeprof_total({read_target(), target.dir / "ours.heap"}) ==
        jeprof_total({read_target(), target.dir / "theirs.heap"}));
  if (!contains(options, "accum")) return;
  CHECK(records_from(target.gcore(), target.dir) == theirs);
  const std::string core = target.kernel_core();
  SKIP_UNLESS(!core.empty(), needs_kernel_cores);
  CHECK(records_from(core, target.dir) == theirs);
  CHECK(json_of({"diff", target.dir / "theirs.heap", core})["same_process"] == true);
}

TEST_CASE("so does a jemalloc that is static, prefixed and stripped") {
  const fs::path prefixed = jemalloc_variant("prefixed");
  SKIP_UNLESS(!prefixed.empty(), "it needs the reference builds of jemalloc");
  const TempDir dir;
  const int way = GENERATE(0, 1, 2);
  const std::array<Words, 3> ways = {
      Words{"-no-pie", "-Wl,-u,mallctl", "-l:libjemalloc.a"},
      {"-DPREFIXED", "-Wl,-u,je_mallctl", prefixed.parent_path() / "libjemalloc_pic.a", "-lgcc_s", "-lunwind"},
      {"-fuse-ld=lld", "-B/usr/lib/llvm-19/bin", "-Wl,-u,mallctl", "-l:libjemalloc_pic.a"}};
  must_run(Words{"g++", "-std=c++20", "-s", "-o", dir / "program", program_source("read_target.cpp")} + ways.at(way));
  const ReadyProcess target({dir / "program", "dump", "theirs.heap"}, "prof:true,lg_prof_sample:12", "");
  const Words theirs = records_in(target.dir / "theirs.heap");
  CHECK(records_from(target.input(), dir) == theirs);

  const std::string core = target.gcore();
  fs::rename(dir / "program", dir / "copy");
  CHECK(records_from(target.input(), dir) == theirs);
  // GNU ld gives aarch64's code the segment that has the ELF header, and gcore keeps all of that.
  if (is_x86_64 || way == 2)
    CHECK_THAT(refusal_of({"top", core}), Contains(dir / "program" + " is not here") && Contains("--binary"));
  CHECK(json_of({"top", core, "--binary", dir / "copy"})["total"]["value"] > 6 * mib);
}

TEST_CASE("redis's counts are those of its own dump, and the doctor sees through its title") {
  const TempDir dir;
  const std::string socket = dir / "socket";
  Process runner(run_command(dir, {"--every", "0", "redis-server", "--port", "0", "--save", "", "--unixsocket", socket,
                                   "--pidfile", dir / "pid"}));
  static_cast<void>(runner.await_output("ready to accept"));
  must_run({"redis-benchmark", "-s", socket, "-t", "set", "-n", "200000", "-r", "1000000", "-d", "100", "-P", "64"});
  const std::string pid = split(read_file(dir / "pid"), '\n').at(0);
  const Outcome doctor = jeheap_tool({"doctor", "--pid", pid});
  CHECK(doctor.code == 0);
  CHECK_THAT(doctor.out, Contains("one sample per 512.0 KiB") && Contains("under `jeheap run`"));
  // It goes on rehashing for a moment.
  await([&] {
    kill(std::stoi(pid), SIGUSR2);
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    const auto all = dumps(dir);
    const auto newest = std::ranges::max(all, {}, [](const fs::path& file) { return fs::last_write_time(file); });
    return records_from("pid:" + pid, dir) == records_in(newest);
  });
  kill(runner.pid(), SIGTERM);
  CHECK(runner.wait().code == 0);
}

TEST_CASE("the parts of RSS are those of jemalloc's own statistics") {
  const std::string allocator = GENERATE(from_range(every_jemalloc()));
  CAPTURE(allocator);
  const ReadyProcess target({read_target(), "statistics"}, "prof:true", allocator);
  const Words theirs = split(target.output);
  for (const std::string& input : {target.input(), target.gcore()}) {
    const jeheap::Profile profile = jeheap::load_process(input);
    const jeheap::MemoryUse ours = profile.metadata().memory.value_or(jeheap::MemoryUse());
    CHECK(ours.allocated == Approx(std::stod(theirs[0])).epsilon(0.01));
    CHECK(ours.active == Approx(std::stod(theirs[1])).epsilon(0.01));
    CHECK(ours.resident == Approx(std::stod(theirs[2])).epsilon(0.01));
    CHECK(ours.rss == Approx(std::stod(split(read_file("/proc/" + target.pid() + "/statm"))[1]) * 4096).epsilon(0.1));
    CHECK(!module_named(profile, "read_target").build_id.empty());
  }
}

TEST_CASE("ages tell a leak from start-up data and a cache, and survive a dump and pprof") {
  const auto [allocator, options] =
      GENERATE(table<std::string, std::string>({{allocators()[0], "prof:true,prof_time_resolution:high"},
                                                {every_jemalloc().back(), "prof:true"},
                                                {every_jemalloc().rbegin()[1], "prof:true"}}));
  CAPTURE(allocator);
  const ReadyProcess target({read_target(), "age"}, options, allocator);
  jeheap::dump_process(target.input(), target.dir / "saved.heap");
  must_run({built_file("tools/jeheap"), "export", "--format", "pprof", "--ignore", "nothing", target.dir / "saved.heap",
            "-o", target.dir / "saved.pb.gz"});
  const nlohmann::json saved = json_of({"top", target.dir / "saved.heap"})["rows"];
  CHECK(entry_named(saved, "leak")["age_shape"] == "even");
  CHECK(entry_named(saved, "load_at_start")["ages"][0] == 1);
  CHECK(entry_named(saved, "fill_cache")["age_shape"] == "young");
  const nlohmann::json again = entry_named(json_of({"top", target.dir / "saved.pb.gz"})["rows"], "leak")["ages"];
  for (std::size_t i = 0; i < 10; ++i)
    CHECK(again[i] == Approx(entry_named(saved, "leak")["ages"][i].get<double>()).margin(1e-4));
  CHECK_THAT(jeheap_tool({target.input()}).out, Contains("even   leak") &&
                                                    Contains("█·········  old    load_at_start") &&
                                                    Contains("a cache that is still filling"));
  CHECK(json_of({"top", target.dir / "saved.heap", target.dir / "saved.pb.gz"})["rows"][0]["ages"].is_null());
}

TEST_CASE("a pause that would be too long is refused, or does without ages") {
  const ReadyProcess target({read_target(), "fill", "5000", "16", "sampled"}, "prof:true,lg_prof_sample:7");
  CHECK_THAT(refusal_of({"top", target.input(), "--max-pause", "1ms"}),
             Contains("would stop it for about") && Contains("--max-pause"));
  const nlohmann::json report = json_of({"top", target.input(), "--max-pause", "50ms"});
  CHECK(report["rows"][0]["ages"].is_null());
  CHECK_THAT(report["warnings"].dump(), Contains("ages are left out"));
  CHECK(!json_of({"top", target.input()})["rows"][0]["ages"].is_null());
}

TEST_CASE("a thousand reads of a busy process, some killed halfway, neither harm it nor mislead") {
  ReadyProcess target({read_target(), "churn"}, "prof:true,lg_prof_sample:0");
  const auto steady_stacks = [](const std::string& dump) {
    // Only the stacks that hold 1,280 bytes throughout have this line, and stacks that come and go share their tables.
    constexpr std::string_view line = "t*: 1: 1280 [0: 0]";
    int count = 0;
    for (std::size_t at = 0; (at = dump.find(line, at + 1)) != std::string::npos;) ++count;
    return count;
  };
  std::mt19937 random(1);
  int signals = 0;
  int wrong = 0;
  // On the emulated machine, each read takes seconds.
  for (int i = 0; i < (is_x86_64 ? 1000 : 30); ++i) {
    if (i % 10 == 0) {
      const Process reader({built_file("tools/jeheap"), "watch", target.input(), "--every", "1ms", "--no-symbolize"});
      // The reader is killed at the end of this scope, at some point in a pause.
      for (int tries = 0; tries < 20'000 && state_of(target.pid()) != "t"; ++tries) usleep(50);
      for (int sent = 0; sent < 5; ++sent) signals += sigqueue(target.process.pid(), SIGRTMIN, {}) == 0 ? 1 : 0;
      usleep(static_cast<unsigned>(random() % 3000));
      continue;
    }
    signals += sigqueue(target.process.pid(), SIGRTMIN, {}) == 0 ? 1 : 0;
    jeheap::dump_process(target.input(), target.dir / "now.heap", {.ages = i % 10 == 1});
    wrong += steady_stacks(read_file(target.dir / "now.heap")) == 512 ? 0 : 1;
  }
  CHECK(wrong == 0);
  kill(target.process.pid(), SIGTERM);
  CHECK(target.process.wait().out == fmt::format("ready\nintact, {} signals\n", signals));
}

TEST_CASE("a process is read as it is: stopped, without its main thread, or with a thread that is stuck") {
  const std::string mode = GENERATE("hold", "leave-main", "in-kernel");
  const ReadyProcess target({read_target(), mode});
  if (mode == "hold") kill(target.process.pid(), SIGSTOP), await([&] { return state_of(target.pid()) == "T"; });
  CHECK(self_of(jeheap::Symbolizer().symbolize(jeheap::load_process(target.input())), "hold") == Approx(32 * mib));
  if (mode == "hold") await([&] { return state_of(target.pid()) == "T"; });
  // We run on, and must not still be the tracer of the thread that could not be stopped.
  if (mode == "in-kernel") CHECK_THAT(target.process.await_output("ran on"), Contains("ran on"));
}

TEST_CASE("each refusal has its cause and its remedy") {
  CHECK_THAT(refusal_of({"top", "pid:4194303"}), Contains("no such process"));
  CHECK_THAT(refusal_of({"top", "pid:1 2"}), Contains("as in pid:4711"));
  CHECK_THAT(refusal_of({"dump", read_target(), "-o", "-"}), Contains("not a core file"));
  CHECK_THAT(refusal_of({ReadyProcess({read_target(), "hold"}, "", "").input()}),
             Contains("no jemalloc") && Contains(" MiB anonymous"));
  CHECK_THAT(refusal_of({ReadyProcess({read_target(), "hold"}, "").input()}),
             Contains("prof:true") && Contains(" MiB anonymous"));
  CHECK_THAT(refusal_of({ReadyProcess({read_target(), "hold"}, "prof:true,prof_active:false").input()}),
             Contains("sampling is inactive"));
  for (const std::string& allocator : every_jemalloc()) {
    const ReadyProcess switched({read_target(), "switch-off"}, "prof:true", allocator);
    CHECK_THAT(jeheap_tool({switched.input()}).err, Contains("warning: sampling is inactive"));
    CHECK_THAT(jeheap_tool({"doctor", "--pid", switched.pid()}).out, Contains("sampling is inactive"));
  }
  const ReadyProcess target({read_target(), "hold"});
  {
    const Process tracer({"strace", "-o", "/dev/null", "-p", target.pid()});
    await([&] { return !contains(read_file("/proc/" + target.pid() + "/status"), "TracerPid:\t0"); });
    CHECK_THAT(refusal_of({target.input()}), Contains("already traced by strace"));
  }
  SKIP_UNLESS(getuid() == 0, "only root can run the tool as another user");
  fs::permissions(installed().root.path(), fs::perms::others_exec, fs::perm_options::add);
  CHECK_THAT(run({"setpriv", "--reuid=65534", installed().prefix / "bin/jeheap", target.input()}).err,
             Contains("cannot be read") && Contains("sudo"));
}

TEST_CASE("a process in namespaces of its own is named through its own root") {
  SKIP_UNLESS(has_namespaces(), needs_namespaces);
  const TempDir dir;
  // The program is at a path that only it can see.
  const std::string script =
      R"(mount -t tmpfs none "$0" && cp "$1" "$0/inner" && LD_PRELOAD=libjemalloc.so.2 exec "$0/inner" hold)";
  const ReadyProcess outer({"unshare", "-rmpf", "--kill-child", "sh", "-c", script, dir.path(), read_target()},
                           "prof:true", "");
  const std::string pid = split(read_file("/proc/" + outer.pid() + "/task/" + outer.pid() + "/children")).at(0);
  CHECK(json_of({"top", "pid:" + pid})["rows"][0]["name"] == "hold");
  CHECK(json_of({"top", "pid:" + pid, "pid:" + pid})["rows"][0]["name"] == "hold");
}

TEST_CASE("under run, a plugin that was unloaded keeps its name from outside too") {
  const TempDir dir;
  const std::string last = write_file(dir / "last.c",
                                      "#include <stdio.h>\n#include <unistd.h>\nvoid plugin_entry(void) { printf(\"%d "
                                      "ready\", getpid()), fflush(stdout), pause(); }");
  must_run({"gcc", "-shared", "-fPIC", last, "-o", dir / "last.so"});
  Process runner(run_command(dir, {fussy_host(), "plugins", build_plugin(dir, "first", "64 << 20"),
                                   build_plugin(dir, "later", "16 << 20"), dir / "last.so"}));
  const nlohmann::json rows = json_of({"top", "pid:" + split(runner.await_output("ready")).at(0)})["rows"];
  CHECK(rows[0]["name"] == "first_work");
  CHECK(rows[1]["name"] == "later_work");
  kill(runner.pid(), SIGTERM);
  runner.wait();
}

TEST_CASE("a cut or damaged core ends in an error or in an answer that says so") {
  ReadyProcess target({read_target(), "dump", "theirs.heap"}, "prof:true,lg_prof_sample:12");
  const std::string cut = target.gcore();
  fs::resize_file(cut, fs::file_size(cut) / 2);
  CHECK_THAT(refusal_of({cut}), Contains("the core is cut"));
  const std::string path = target.kernel_core();
  SKIP_UNLESS(!path.empty(), needs_kernel_cores);
  const double whole = jeheap::load_process(path).total().value;
  const std::string core = read_file(path);

  // The words that point into the heap are the ones that a reader follows, and most of them here are jemalloc's own.
  std::vector<std::size_t> pointers;
  for (std::size_t at = 64 * 1024; at + 8 <= core.size(); at += 8) {
    if (core[at + 5] > 0x60 && core[at + 6] == 0 && core[at + 7] == 0) pointers.push_back(at);
  }
  std::mt19937_64 random(1);
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  const auto put = [&](std::size_t at, const char* bytes) {
    file.seekp(static_cast<std::streamoff>(at)).write(bytes, 8).flush();
  };
  int noticed = 0;
  for (int round = 0; round < 60; ++round) {
    std::vector<std::size_t> changed(20);
    for (std::size_t& at : changed)
      put(at = pointers[random() % pointers.size()],
          &core[round % 2 == 0 ? pointers[random() % pointers.size()] : random() % 1000]);
    try {
      const jeheap::Profile profile = jeheap::load_process(path);
      const bool says_so = contains(join(profile.warnings()), "may be too low");
      CAPTURE(round);
      CHECK((says_so || profile.total().value == Approx(whole).epsilon(0.03)));
      noticed += says_so ? 1 : 0;
    } catch (const jeheap::Error&) {
      ++noticed;
    }
    for (const std::size_t at : changed) put(at, &core[at]);
  }
  CHECK(noticed >= 10);
  fs::resize_file(path, core.size() - 200'000);
  CHECK_THAT(jeheap_tool({path}).err, Contains("the core is cut"));
  CHECK_THAT(refusal_of({"inspect", path}), Contains("the core is cut"));
}
