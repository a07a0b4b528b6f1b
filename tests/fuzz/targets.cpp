#include "targets.hpp"

#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <jeheap/symbolize.hpp>
#include <map>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "formats/log_reader.hpp"
#include "formats/pprof.hpp"
#include "inspect/inspection.hpp"
#include "process/core_target.hpp"
#include "process/heap_reading.hpp"
#include "symbolize/cache.hpp"
#include "symbolize/dwarf/line_table.hpp"
#include "symbolize/match/call_check.hpp"
#include "symbolize/perf_map.hpp"
#include "testing/pattern_text.hpp"

namespace test {
namespace {

using namespace jeheap;
using namespace jeheap::detail;

constexpr LoadOptions small = {.allow_truncated = true, .max_bytes = 1U << 20U};

void insist(bool condition, const char* rule) {
  if (!condition) throw std::logic_error(rule);
}

void check_text(std::string text) {
  std::erase(text, '\n');
  insist(printable(text) == text, "text must be printable");
}

void check_json(const std::string& text) { insist(nlohmann::json::accept(text), "JSON must be valid"); }

// Each input gets one use, by its size, which keeps a run quick.
void use(const Profile& profile, std::size_t choice) {
  const Query query{.metric = profile.has(Metric::inuse_space) ? Metric::inuse_space : Metric::alloc_objects,
                    .by = static_cast<GroupBy>(choice / 8 % 8),
                    .keep_std = choice / 64 % 2 == 1,
                    .label_key = "thread_id"};
  const Top result = top(profile, query);
  for (const std::string& warning : result.warnings) check_text(warning);
  Merger merger;
  Series series(query);
  switch (choice % 8) {
    case 0: check_text(to_text(result, {.width = choice % 100})), check_json(to_json(result)); break;
    case 1: to_html(profile, {.query = query}); break;
    case 2: check_text(to_svg(profile, query)), check_text(to_dot(profile, query)), to_callgrind(profile, query); break;
    case 3:
      check_text(serialize(filter(profile, query), Format::folded)), serialize(profile, Format::symbolized);
      break;
    case 4: {
      const std::string saved = serialize(profile, Format::pprof);
      try {
        const double again = parse(saved, "saved").total(query.metric).value;
        insist(again == profile.total(query.metric).value || !std::isfinite(again), "pprof must keep the total");
      } catch (const Error& error) {
        throw std::logic_error(error.what());
      }
    } break;
    case 5: merger.add(profile), merger.add(profile), check_json(to_json(top(merger.mean(), query))); break;
    case 6:
      check_text(
          to_text(changes(diff(filter(profile, {.hide = [](auto name) { return name.size() % 2; }}), profile), query)));
      break;
    default:
      series.add(profile), series.add(profile);
      check_text(to_text(series.trend())), check_json(to_trace(series, TraceFormat::json).content);
  }
}

void fuzz_profile(std::string_view bytes) { use(parse(bytes, "jeprof.1.2.f.heap", small), bytes.size()); }

// Or much of its time would go on text dumps.
void fuzz_pprof(std::string_view bytes) {
  if (looks_like_pprof(bytes)) fuzz_profile(bytes);
}

void fuzz_maps(std::string_view bytes) {
  fuzz_profile(
      "heap profile: 2: 16 [0: 0] @ heapprofile\n1: 8 [0: 0] @ 0x401100 0x7f0000001234\n1: 8 [0: 0] @ 0x1\n"
      "\nMAPPED_LIBRARIES:\n" +
      std::string(bytes));
}

void fuzz_log(std::string_view bytes) {
  const std::size_t piece = bytes.size() % 3 == 0 ? 7 : 4096;
  const auto source = [&](std::span<char> room) {
    const std::size_t size = bytes.copy(room.data(), std::min(room.size(), piece));
    bytes.remove_prefix(size);
    return size;
  };
  RawLog raw = read_log(source, "log", {.load = small, .keep_objects = true});
  const AllocationLog log =
      LogAccess::wrap({to_profile(std::move(raw.stacks)), std::move(raw.freed), std::move(raw.objects)});
  const Lifetimes result = lifetimes(log, {.by = piece == 7 ? GroupBy::thread : GroupBy::function});
  check_text(to_text(result)), check_json(to_json(result));
  check_json(to_trace(log, TraceFormat::json).content), to_trace(log, TraceFormat::fuchsia);
}

void fuzz_perf_map(std::string_view bytes) {
  static const Profile dump = parse(
      "heap profile: 2: 16 [0: 0] @ heapprofile\n1: 8 [0: 0] @ 0x1001 0x2001 0x3001\n"
      "1: 8 [0: 0] @ 0x2001 0xffffffffffffffff 0x1\n",
      "dump");
  detail::ProfileBuilder builder;
  builder.data = data_of(dump);
  apply_perf_map(bytes, "map", builder);
  use(to_profile(std::move(builder.data)), bytes.size());
}

void fuzz_suppressions(std::string_view bytes) {
  for (const std::string_view pattern : read_suppressions(bytes, "file")) {
    const bool plain = pattern.find_first_of("^*$") == std::string_view::npos;
    insist(matches(pattern, bytes) || !plain, "a plain pattern must match its own file");
  }
}

// With the right checksum, or nothing would get past it.
void fuzz_cache(std::string_view bytes) {
  const auto sum = static_cast<std::uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
  const Answers answers = decode_answers("", std::string(reinterpret_cast<const char*>(&sum), sizeof sum) += bytes);
  const Answers again = decode_answers("key", encode_answers("key", answers));
  answers.for_each([&](std::uint64_t address, std::span<const RawFrame> frames) {
    const auto same = [&](const RawFrame& one, const RawFrame& other) {
      return answers.text(one.symbol) == again.text(other.symbol) && answers.text(one.file) == again.text(other.file);
    };
    insist(again.has(address) && std::ranges::equal(frames, again[address], same), "the cache must keep its answers");
  });
}

void fuzz_http(std::string_view bytes) {
  static const HttpHandler handler(
      {.symbolize = [](const Profile& profile) { return profile; }, .allow_control = true, .max_seconds = {}});
  const std::string_view method = take_until(bytes, ' ');
  const std::string_view target = take_until(bytes, '\n');
  const HttpResponse response = handler.handle({method, target, bytes});
  if (response.status != 200) check_text(response.body);
}

Pages pages_of(std::string_view bytes) {
  Pages image = Pages::zeroed(bytes.size());
  bytes.copy(image.data(), image.size());
  return image;
}

ElfPtr elf_of(std::string_view bytes) { return ElfFile::from_memory(pages_of(bytes), "input").file; }

// The seeds have their few functions at the start of their code.
std::vector<std::uint64_t> addresses_in(const ElfFile& file) {
  std::vector<std::uint64_t> addresses;
  for (std::uint64_t offset = 0; offset < 1024 && !file.code_segments.empty(); offset += 5)
    addresses.push_back(file.code_segments[0].p_vaddr + offset);
  std::ranges::sort(addresses);
  return addresses;
}

void fuzz_elf(std::string_view bytes) {
  const ElfPtr file = elf_of(bytes);
  if (!file) return;
  const std::vector<std::uint64_t> addresses = addresses_in(*file);
  std::vector<std::string_view> names(addresses.size());
  file->find_symbols(addresses, names);
  const auto is_inside = [&](std::string_view part) {
    return part.empty() || (part.data() >= file->bytes().data() && part.size() <= bytes.size() &&
                            part.data() + part.size() <= file->bytes().data() + bytes.size());
  };
  // The file is mapped, where a sanitizer sees no overrun, so the bounds are checked here.
  insist(std::ranges::all_of(names, is_inside) && is_inside(file->read_only_data()), "names must lie in the file");
  for (const std::uint64_t address : addresses) {
    insist(is_inside(file->code_from(address)) && is_inside(file->code_before(address)) &&
               is_inside(file->import_at(address)),
           "code must lie in the file");
    static_cast<void>(
        std::tuple(file->function_around(address), follows_call(*file, address), is_signal_return(*file, address)));
  }
  static_cast<void>(std::tuple(file->debug_link(), file->alternate_link(), file->defines("malloc")));
}

// The readers of debug information find their files by path.
void look_up_in(std::string_view program, std::string_view split_units) {
  const ElfPtr file = elf_of(program);
  if (!file) return;
  std::string folder = (std::filesystem::temp_directory_path() / "jeheap-fuzz-XXXXXX").string();
  insist(mkdtemp(folder.data()) != nullptr, "a temporary directory is needed");
  const AtScopeExit remove([&] { std::filesystem::remove_all(folder); });
  std::ofstream(folder + "/program") << program;
  if (!split_units.empty()) {
    for (const char* name : {"/program.dwp", "/program.dwo"}) std::ofstream(folder + name) << split_units;
  }
  const std::vector<std::uint64_t> addresses = addresses_in(*file);
  insist(Symbolizer().lookup(folder + "/program", addresses).size() == addresses.size(), "each address has an answer");
}

void fuzz_dwarf(std::string_view bytes) { look_up_in(bytes, {}); }

// The input is a program, and then its .dwo or .dwp file.
void fuzz_split_units(std::string_view bytes) {
  const std::size_t second = std::min(bytes.find(elf_magic, 1), bytes.size());
  look_up_in(bytes.substr(0, second), bytes.substr(second));
}

void fuzz_line_table(std::string_view bytes) {
  const LineTable table({bytes, bytes, [&] { return bytes; }}, 0, "/src");
  const std::array<std::uint64_t, 4> addresses = {0, 0x10, 0x1130, ~std::uint64_t{0}};
  for (const SourceLine& line : table.find(addresses, {{0x1000, 0x1100}})) static_cast<void>(table.path(line.file));
}

// The seed is a tiny core of a made-up jemalloc, which has all that the readers look for.
void fuzz_core(std::string_view bytes) {
  OpenedProcess process(std::make_unique<CoreTarget>(pages_of(bytes), "core", ProcessOptions()));
  if (bytes.size() % 2 == 1) {
    const Inspection inspection = inspect_process(process, {});
    check_text(inspection_text(inspection, {.width = 60}, 3));
    insist(read_inspection_json(inspection_json(inspection), "saved").holders.contains("(lost)"),
           "a result must serve as a base");
    return;
  }
  const ProcessDump dump = read_process_heap(process, {});
  use(dump.profile(), bytes.size() / 2);
  parse(dump.text(), "saved");
}

}  // namespace

void fuzz(std::string_view target, std::string_view bytes) try {
  static const std::map<std::string_view, void (*)(std::string_view)> targets = {{"dump", fuzz_profile},
                                                                                 {"folded", fuzz_profile},
                                                                                 {"maps", fuzz_maps},
                                                                                 {"pprof", fuzz_pprof},
                                                                                 {"log", fuzz_log},
                                                                                 {"perf_map", fuzz_perf_map},
                                                                                 {"suppressions", fuzz_suppressions},
                                                                                 {"cache", fuzz_cache},
                                                                                 {"http", fuzz_http},
                                                                                 {"line_table", fuzz_line_table},
                                                                                 {"elf", fuzz_elf},
                                                                                 {"dwarf", fuzz_dwarf},
                                                                                 {"split_units", fuzz_split_units},
                                                                                 {"core", fuzz_core}};
  targets.at(target)(bytes);
} catch (const Error& error) {
  check_text(error.what());
}

}  // namespace test
