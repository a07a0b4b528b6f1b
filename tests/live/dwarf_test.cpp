// Real programs from each toolchain, with real dumps.

#include <catch2/catch.hpp>
#include <fstream>

#include "support/builds.hpp"

using namespace test;
using jeheap::SymbolStatus;

namespace {

std::string holder_line(std::string_view marker) {
  const Words lines = split(read_file(program_source("holder.cpp")), '\n');
  const auto found = std::ranges::find_if(lines, [&](const std::string& line) { return contains(line, marker); });
  return program_source("holder.cpp") + ':' + std::to_string(found - lines.begin() + 1);
}

void check_holder(const jeheap::Profile& profile) {
  const auto rows = jeheap::top(profile);
  INFO(jeheap::to_text(rows) << join(rows.warnings));
  CHECK(module_named(profile, "holder").status == SymbolStatus::dwarf);
  CHECK(rows.warnings.empty());
  REQUIRE(rows.size() > 6);
  CHECK(rows[0].name == "shop::fill_vector");
  CHECK(rows[1].name == "shop::inlined_leaf");
  CHECK(rows[1].callers == Words{"shop::calls_inlined", "main"});
  CHECK(rows[2].name == "shop::Sink::operator<<");
  CHECK(rows[3].name == "(anonymous namespace)::local_container");
  CHECK(rows[4].name == "copy_string");
  CHECK_THAT(rows[5].name, Catch::Matches(R"(main::(\{lambda(#1)?\}|\$_0)::operator\(\))"));
  const auto lines = jeheap::top(profile, {.by = jeheap::GroupBy::line});
  CHECK(lines[1].name == "shop::inlined_leaf " + holder_line("the inlined call"));
  CHECK(row_named(lines, "shop::calls_inlined " + holder_line("the call of the inlined")).cumulative.value == 8 * mib);
  CHECK_THAT(jeheap::top(profile, {.keep_std = true})[0].name, Catch::StartsWith("std::"));
}

void check_on_each_allocator(const TempDir& dir, const std::string& program) {
  for (const std::string& allocator : allocators()) {
    CAPTURE(allocator);
    check_holder(named(take_dump(dir, {program}, allocator)));
  }
}

// The last byte of each call instruction.
std::string call_addresses(const std::string& program) {
  std::string addresses;
  for (const std::string& line :
       split(must_run({"objdump", "-d", "-j", ".text", "--no-show-raw-insn", program}), '\n')) {
    if (contains(line, "\tcall")) addresses += "0x" + replaced(line.substr(0, line.find(':')), " ", "") + '\n';
  }
  return addresses;
}

// `oracle` is the same program, in a form that llvm-symbolizer reads right.
void check_against_llvm(const TempDir& dir, const std::string& program, const std::string& oracle) {
  const Launch input{.input = call_addresses(program)};
  write_file(dir / "ours", jeheap_tool({"addr2line", "-e", program}, input).out);
  write_file(dir / "theirs",
             must_run({"llvm-symbolizer-19", "-e", oracle, "-a", "--no-demangle", "--output-style=GNU"}, input));
  // Only where there is a line: for the C runtime's own functions, llvm-symbolizer takes unsized symbols too.
  const Outcome comparison = run({source_file("tools/bench/compare-frames"), dir / "ours", dir / "theirs"});
  for (const std::string& line : split(comparison.err, '\n')) CHECK_THAT(line, Catch::EndsWith(":0"));
  CHECK(std::stoi(comparison.out) >= 15);
}

}  // namespace

TEST_CASE("each toolchain's names, lines and inline frames are read") {
  const std::string compiler = GENERATE(
      "g++ -O0 -g", "g++ -O2 -gdwarf-5", "g++ -O2 -gdwarf-4 -no-pie", "g++ -O2 -g -flto", "g++ -O2 -g -gz=zlib",
      "g++ -O2 -g -gz=zlib-gnu", "g++ -O2 -g -gdwarf64", "g++ -O2 -gdwarf-5 -gsplit-dwarf",
      "g++ -O2 -gdwarf-4 -gsplit-dwarf", "clang++-19 -O0 -gdwarf-4", "clang++-19 -O2 -gdwarf-5",
      "clang++-19 -O2 -g -fuse-ld=lld", "clang++-19 -O2 -g -fuse-ld=lld -flto=thin -no-pie",
      "clang++-19 -O2 -g -fuse-ld=lld -ffunction-sections -Wl,--gc-sections", "clang++-19 -O2 -gdwarf-5 -gsplit-dwarf",
      "clang++-19 -O2 -gdwarf-4 -gsplit-dwarf");
  CAPTURE(compiler);
  const TempDir dir;
  const std::string program = build_holder(dir, compiler);
  check_on_each_allocator(dir, program);
  // llvm-symbolizer 19 cannot read GNU's old compression, nor the ranges of GCC's split units.
  if (!contains(compiler, "zlib-gnu") && !(compiler.starts_with("g++") && contains(compiler, "split")))
    check_against_llvm(dir, program, program);
}

TEST_CASE("an address has the same line whether or not those around it are asked about") {
  const TempDir dir;
  const std::string program = build_holder(
      dir, GENERATE("g++ -O2 -g -ffunction-sections", "g++ -O0 -g", "clang++-19 -O2 -g -ffunction-sections"));
  const Words addresses = split(call_addresses(program), '\n');
  for (const std::size_t step : {2U, 7U}) {
    std::string few;
    for (std::size_t i = 1; i < addresses.size(); i += step) few += addresses[i] + '\n';
    const std::string among_all = jeheap_tool({"addr2line", "-e", program}, {.input = call_addresses(program)}).out;
    const std::string alone = jeheap_tool({"addr2line", "-e", program}, {.input = few}).out;
    CHECK(contains(alone, "holder.cpp:"));
    for (const std::string& answer : split(replaced(alone, "\n0x", "\n@0x"), '@')) CHECK(contains(among_all, answer));
  }
}

TEST_CASE("zstd sections and a missing .debug_aranges change nothing") {
  const TempDir dir;
  const std::string program = build_holder(dir);
  must_run({"llvm-objcopy-19", "--compress-debug-sections=zstd", "--remove-section=.debug_aranges", program});
  check_on_each_allocator(dir, program);
}

TEST_CASE("debug information of many stretches is read a part at a time, in any order, and damage is noticed") {
  const std::string flags = GENERATE("-gz=zlib", "-gz=zlib -flto", "-gz=none");
  CAPTURE(flags);
  const TempDir dir;
  // With link-time optimisation, the code's entries refer to units beyond this.
  constexpr int padding_units = 3;
  std::string padding = ".section .debug_abbrev,\"\",@progbits\n.Lforms: .byte 1, 0x11, 0, 0x25, 8, 0, 0, 0\n";
  for (int unit = 0; unit < padding_units; ++unit) {
    padding +=
        ".section .debug_info,\"\",@progbits\n.long 2f - 1f\n1: .short 4\n.long .Lforms\n.byte 8, 1\n"
        ".set n, 1\n.rept 3000\n.fill 1000, 1, 65 + (n * n / 7 % 26)\n.set n, n + 1\n.endr\n.byte 0\n2:\n";
  }
  // The program's strings then lie beyond the first stretch too.
  padding += ".section .debug_str,\"MS\",@progbits,1\n.fill 4194000, 1, 65\n.byte 0\n";
  write_file(dir / "padding.s", padding + ".section .note.GNU-stack,\"\",@progbits\n");
  must_run(split("g++ -O2 -g -o holder " + flags) + Words{"padding.s", program_source("holder.cpp"), "padding.s"},
           {.directory = dir.path()});
  const std::string program = dir / "holder";
  const std::string dump = take_dump(dir, {program}, allocators()[0]);
  for (const unsigned threads : {1U, 2U}) check_holder(named(dump, {.threads = threads}));

  std::vector<std::uint64_t> addresses;
  for (const std::string& line : split(call_addresses(program), '\n'))
    addresses.push_back(std::stoull(line, nullptr, 16));
  const auto at_once = jeheap::Symbolizer().lookup(program, addresses);
  jeheap::Symbolizer one_by_one;
  for (std::size_t i = addresses.size(); i-- > 0;) {
    const auto frames = one_by_one.lookup(program, {&addresses[i], 1}).at(0);
    CHECK(std::ranges::equal(frames, at_once[i], [](const auto& one, const auto& other) {
      return one.symbol == other.symbol && one.line == other.line;
    }));
  }

  if (flags == "-gz=none") return;
  // Only the checksum, at the section's end, is changed.
  const std::string next_section =
      must_run({"sh", "-c", R"(objdump -h "$0" | awk '$2 == ".debug_abbrev" { print $6 }')", program});
  std::string bytes = read_file(program);
  const std::size_t end = bytes.find_last_not_of('\0', std::stoul(next_section, nullptr, 16) - 1);
  bytes.at(end) = static_cast<char>(~bytes.at(end));
  std::ofstream(program, std::ios::in | std::ios::binary) << bytes;
  const jeheap::Profile damaged = named(dump);
  CHECK_THAT(warnings_of(damaged), Catch::Contains("damaged"));
  CHECK(module_named(damaged, "holder").status == SymbolStatus::symbols);
}

TEST_CASE("dwz changes no answer, and its missing file is reported") {
  const std::string dwz = GENERATE("dwz", "dwz --dwarf-5");
  CAPTURE(dwz);
  const TempDir dir;
  const std::string program = build_holder(dir);
  fs::copy(program, dir / "before");
  fs::copy(program, dir / "twin");
  must_run(split(dwz) + Words{"-m", dir / "common.debug", program, dir / "twin"});
  check_on_each_allocator(dir, program);
  check_against_llvm(dir, program, dir / "before");
  fs::remove(dir / "common.debug");
  const auto profile = named(take_dump(dir, {program}, allocators()[0]));
  CHECK(contains(warnings_of(profile), "common.debug"));
  CHECK(self_of(profile, "shop::Sink::operator<<") == 4 * mib);
}

TEST_CASE("split units are read from a package, and reported when they are gone") {
  const auto [compiler, packer] = GENERATE(
      table<std::string, std::string>({{"g++ -O2 -gdwarf-4", "dwp"}, {"clang++-19 -O2 -gdwarf-5", "llvm-dwp-19"}}));
  const TempDir dir;
  // Another unit goes first, so that the holder's part of each section does not start at 0.
  must_run(split(compiler) + Words{"-gsplit-dwarf", "-x", "c", "-c", program_source("plugin.c")},
           {.directory = dir.path()});
  must_run(split(compiler) + Words{"-gsplit-dwarf", "-c", program_source("holder.cpp")}, {.directory = dir.path()});
  must_run(split(compiler) + Words{"plugin.o", "holder.o", "-o", "holder"}, {.directory = dir.path()});
  must_run({packer, "plugin.dwo", "holder.dwo", "-o", "holder.dwp"}, {.directory = dir.path()});
  for (const fs::path& unit : files_in(dir.path(), ".dwo")) fs::remove(unit);
  check_on_each_allocator(dir, dir / "holder");
  fs::remove(dir / "holder.dwp");
  const auto profile = named(take_dump(dir, {dir / "holder"}, allocators()[0]));
  CHECK(contains(warnings_of(profile), ".dwp"));
  CHECK(self_of(profile, "shop::calls_inlined") == 8 * mib);
}

TEST_CASE("the symbol table serves each address that the DWARF does not cover") {
  const TempDir dir;
  must_run({"gcc", "-O2", "-g", "-c", program_source("plugin.c")}, {.directory = dir.path()});
  must_run({"gcc", "-O2", program_source("host.c"), "plugin.o", "-o", "host"}, {.directory = dir.path()});
  for (const std::string& allocator : allocators()) {
    const std::string dump = take_dump(dir, {dir / "host"}, allocator);
    const auto rows = jeheap::top(named(dump));
    CHECK(rows[0].file == program_source("plugin.c"));
    CHECK(rows[0].callers == Words{"plugin_entry", "main"});
    CHECK(module_named(named(dump, {.symbols_only = true}), "host").status == SymbolStatus::symbols);
  }
}

TEST_CASE("a static jemalloc's frames go by name") {
  const TempDir dir;
  const std::string program = build_holder(dir, "g++ -O2 -g -l:libjemalloc_pic.a");
  check_holder(named(take_dump(dir, {program}, "")));
}

TEST_CASE("a shared jemalloc's frames go even under another file name") {
  const TempDir dir;
  const std::string program = build_holder(dir);
  fs::copy(module_named(jeheap::load(take_dump(dir, {program}, allocators()[0])), "jemalloc").path, dir / "libmem.so");
  check_holder(named(take_dump(dir, {program}, dir / "libmem.so")));
}

TEST_CASE("Rust's two manglings are read, and its library is looked through") {
  const auto [flags, name] =
      GENERATE(table<std::string, std::string>({{"-g -O", "holder::store::Index::build"},
                                                {"-Copt-level=0", "holder::store::Index::build"},
                                                {"-g -Csymbol-mangling-version=v0", "<holder::store::Index>::build"}}));
  const TempDir dir;
  must_run(Words{"/usr/bin/rustc", program_source("holder.rs"), "-o", dir / "holder"} + split(flags));
  for (const std::string& allocator : allocators()) {
    const auto rows = jeheap::top(named(take_dump(dir, {dir / "holder"}, allocator)));
    CHECK(rows[0].name == name);
    CHECK(rows[0].callers.at(0) == "holder::main");
  }
}

TEST_CASE("full names keep their arguments") {
  const TempDir dir;
  const auto profile = named(take_dump(dir, {build_holder(dir)}, allocators()[0]));
  CHECK(self_of(profile, "shop::Sink& shop::Sink::operator<< <int>(int const&)", {.full_names = true}) == 4 * mib);
}

TEST_CASE("an aarch64 dump is named, and its wrong binary is caught") {
  const TempDir dir;
  const auto build = [&](const char* level) {
    must_run({"aarch64-linux-gnu-gcc", level, "-g", program_source("own_dump.c"), "-o", dir / "arm"});
  };
  build("-O2");
  write_file(dir / "arm.heap", must_run({"qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", dir / "arm"}));
  const auto rows = jeheap::top(named(dir / "arm.heap"));
  CHECK(rows[0].name == "pretend_to_allocate");
  CHECK(rows[0].callers == Words{"main"});
  CHECK(rows[0].line == 8);
  build("-O0");
  CHECK(module_named(named(dir / "arm.heap"), "arm").status == SymbolStatus::mismatch);
}

TEST_CASE("addr2line answers as binutils does") {
  const TempDir dir;
  const std::string program = build_holder(dir, "g++ -O2 -g");
  const std::string symbols = must_run({"nm", program});
  const Launch input{.input =
                         symbols.substr(symbols.find(" T _ZN4shop13calls_inlinedEv") - 16, 16) + "\n0xffffffff\n,\n"};
  for (const Words& flags : {Words{"-e", program}, Words{"-C", "-e", program}}) {
    CHECK(jeheap_tool(Words{"addr2line"} + flags, input).out ==
          must_run(Words{"addr2line", "-a", "-f", "-i"} + flags, input));
  }
  CHECK(jeheap_tool({"addr2line", "-e", data_file("forms/clean.heap")}).code == 2);
}
