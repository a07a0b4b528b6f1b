#include "formats/dump_notes.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/clock.hpp"
#include "model/label_marks.hpp"

namespace jeheap::detail {
namespace {

std::string encode(std::string_view text) {
  std::string result;
  encode_note(text, [&](char c) { result += c; });
  return result;
}

std::string decode(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    result += take_until(text, '%');
    if (const auto code = to_number(text.substr(0, 2), 16)) result += static_cast<char>(*code);
    text.remove_prefix(std::min<std::size_t>(2, text.size()));
  }
  return result;
}

void read_fact(std::string_view key, std::string_view rest, DumpFacts& facts) {
  const auto number = [&] { return to_number(take_word(rest)).value_or(0); };
  if (key == "started") facts.started = number();
  if (key == "name") facts.name = decode(take_word(rest));
  if (key == "title") facts.title = decode(take_word(rest));
  if (key == "kernel") facts.kernel = KernelUse{number(), number(), number()};
  if (key == "stacks") facts.stacks = number();
  if (key == "sampling") (take_word(rest) == "late" ? facts.sampling_began_late : facts.sampling_was_reset) = true;
  if (key == "mapping") {
    const MappingUse use{number(), number()};
    facts.mappings[decode(take_word(rest))] = use;
  }
  if (key == "age_span") {
    constexpr std::uint64_t last_kind = index_of(AgeSpan::Kind::between_samples);
    facts.age_span = AgeSpan{number(), static_cast<AgeSpan::Kind>(std::min(number(), last_kind))};
  }
  if (key == "dropped") facts.dropped_processes = number(), facts.dropped_quiet_processes = number();
  if (key == "unprofiled") {
    UnprofiledProcess& process = facts.unprofiled[number()];
    process = {decode(take_word(rest)), decode(take_word(rest))};
  }
  if (key == "child") {
    const std::uint64_t pid = number();
    facts.children[pid] = decode(take_word(rest));
  }
}

void read_note(std::string_view key, std::string_view rest, DumpNotes& notes) {
  if (key == "warning") return notes.warnings.push_back(decode_warning(rest));
  read_fact(key, rest, notes.facts);
  const std::string_view first = take_word(rest);
  if (key == "ages") {
    for (float& tenth : notes.ages[to_number(first, 16).value_or(0)])
      tenth = static_cast<float>(to_number(take_word(rest)).value_or(0));
  }
  const std::string_view second = take_word(rest);
  const auto number = to_number(first);
  Metadata& metadata = notes.metadata;
  if (key == "pid") metadata.pid = number;
  if (key == "sequence") metadata.sequence = number;
  if (key == "host") metadata.host = decode(first);
  if (key == "label") metadata.labels[decode(first)] = decode(second);
  if (key == "label_set")
    notes.label_sets[static_cast<std::uint32_t>(to_number(first, 16).value_or(0))][decode(second)] =
        decode(take_word(rest));

  if (key == "memory") {
    const auto bytes = [](std::string_view word) { return to_number(word).value_or(0); };
    metadata.memory = MemoryUse{bytes(first), bytes(second), bytes(take_word(rest)), bytes(take_word(rest))};
  }
  if (key == "averaged") notes.averaged = true;
  if (key == "time_ns" && number) metadata.time = from_nanoseconds(static_cast<std::int64_t>(*number));
  if (const auto address = to_number(first, 16); key == "build_id" && address) {
    if (second.find_first_not_of("0123456789abcdef") == std::string_view::npos) notes.build_ids[*address] = second;
  }
}

}  // namespace

void note_ages(const MeasuredAges& ages, DumpNotes& notes) {
  notes.facts.age_span = ages.span;
  if (ages.problem) notes.warnings.push_back(*ages.problem);
  for (const MeasuredAges::Site& site : ages.sites) {
    AgeTenths& sum = notes.ages[age_key(site.stack, site.thread, label_set_of(site.stack))];
    std::ranges::transform(sum, site.tenths, sum.begin(), std::plus());
  }
}

std::string encode_warning(const Warning& warning) {
  std::string line = encode(warning.message) + ' ' + encode(warning.code);
  for (const auto& [name, value] : warning.fields) {
    const auto* const text = std::get_if<std::string>(&value);
    line += ' ' + encode(name) + ' ' + (text != nullptr ? encode(*text) : fmt::format("#{}", std::get<double>(value)));
  }
  return line;
}

Warning decode_warning(std::string_view line) {
  const std::string message = decode(take_word(line));
  Warning warning{decode(take_word(line)), message};
  if (warning.code.empty()) return make_warning("other", {{"text", message}});
  while (!line.empty()) {
    auto& field = warning.fields[decode(take_word(line))];
    std::string_view value = take_word(line);
    double number = 0;
    if (consume(value, "#") && std::from_chars(value.begin(), value.end(), number).ec == std::errc{} &&
        std::isfinite(number))
      field = number;
    else
      field = decode(value);
  }
  write_message(warning);
  return warning;
}

std::string encode_facts(const DumpFacts& facts) {
  std::string text;
  if (facts.started != 0) text += fmt::format("started {}\n", facts.started);
  if (!facts.name.empty()) text += fmt::format("name {}\n", encode(facts.name));
  if (!facts.title.empty()) text += fmt::format("title {}\n", encode(facts.title));
  if (const auto& use = facts.kernel) text += fmt::format("kernel {} {} {}\n", use->file, use->shared, use->swap);
  if (facts.stacks) text += fmt::format("stacks {}\n", *facts.stacks);
  for (const auto& [name, use] : facts.mappings)
    text += fmt::format("mapping {} {} {}\n", use.size, use.used, encode(name));
  for (const auto& [pid, name] : facts.children) text += fmt::format("child {} {}\n", pid, encode(name));
  for (const auto& [pid, process] : facts.unprofiled)
    text += fmt::format("unprofiled {} {} {}\n", pid, encode(process.name), encode(process.cause));
  if (facts.dropped_processes + facts.dropped_quiet_processes != 0)
    text += fmt::format("dropped {} {}\n", facts.dropped_processes, facts.dropped_quiet_processes);
  if (const auto& span = facts.age_span)
    text += fmt::format("age_span {} {}\n", span->milliseconds, index_of(span->kind));
  if (facts.sampling_began_late) text += "sampling late\n";
  if (facts.sampling_was_reset) text += "sampling reset\n";
  return text;
}

DumpFacts decode_facts(std::string_view lines) {
  DumpFacts facts;
  for (std::string_view rest : Split(lines, '\n')) {
    const std::string_view key = take_word(rest);
    read_fact(key, rest, facts);
  }
  return facts;
}

std::string format_notes(const DumpNotes& notes) {
  const Metadata& metadata = notes.metadata;
  std::string text = fmt::format("\n{} {}\n", notes_heading, notes_version);
  if (metadata.time) text += fmt::format("time_ns {}\n", to_nanoseconds(*metadata.time));
  if (metadata.pid) text += fmt::format("pid {}\n", *metadata.pid);
  if (metadata.sequence) text += fmt::format("sequence {}\n", *metadata.sequence);
  if (!metadata.host.empty()) text += fmt::format("host {}\n", encode(metadata.host));
  if (const auto& use = metadata.memory)
    text += fmt::format("memory {} {} {} {}\n", use->allocated, use->active, use->resident, use->rss);
  text += encode_facts(notes.facts);
  for (const auto& [key, value] : metadata.labels) text += fmt::format("label {} {}\n", encode(key), encode(value));
  for (const auto& [number, labels] : notes.label_sets) {
    for (const auto& [key, value] : labels)
      text += fmt::format("label_set {:x} {} {}\n", number, encode(key), encode(value));
  }
  for (const auto& [address, id] : notes.build_ids) text += fmt::format("build_id {:#x} {}\n", address, id);
  for (const auto& [key, tenths] : notes.ages) {
    text += fmt::format("ages {:x}", key);
    for (const float bytes : tenths) text += fmt::format(" {}", static_cast<std::uint64_t>(bytes));
    text += '\n';
  }
  for (const Warning& warning : notes.warnings) text += fmt::format("warning {}\n", encode_warning(warning));
  if (notes.averaged) text += "averaged\n";
  return text + "end\n";
}

bool is_note_key(std::string_view word) {
  return is_one_of(word,
                   {notes_heading, "time_ns",  "pid",        "sequence", "host",     "memory", "label",     "build_id",
                    "warning",     "averaged", "started",    "name",     "title",    "kernel", "stacks",    "mapping",
                    "child",       "sampling", "unprofiled", "dropped",  "age_span", "ages",   "label_set", "end"});
}

bool read_notes(Lines& lines, DumpNotes& notes, std::size_t& stray_lines) {
  if (to_number(trim(lines.line().substr(notes_heading.size()))).value_or(0) > notes_version) {
    lines.fail_here(ErrorCode::unsupported, "a later jeheap wrote this dump. Upgrade jeheap to read it.");
  }
  while (lines.next()) {
    std::string_view rest = lines.line();
    const std::string_view key = take_word(rest);
    if (key == "end") return true;
    // A later release may add keys, each with a value. A lone word is likelier the rest of a line that was wrapped.
    // Notes never hold a control character, such as a terminal's colour code.
    if ((rest.empty() && !is_note_key(key)) || contains(lines.line(), "\x1b")) ++stray_lines;
    if (!lines.is_last()) read_note(key, rest, notes);  // a cut line could hold half a build id
  }
  return false;
}

void apply_notes(const DumpNotes& notes, ProfileData& data) {
  data.facts = notes.facts;
  data.facts.timed = notes.metadata.time.has_value();
  Metadata recorded = notes.metadata;
  recorded.source = data.metadata.source;
  if (!recorded.pid) recorded.pid = data.metadata.pid;
  if (!recorded.sequence) recorded.sequence = data.metadata.sequence;
  if (!recorded.time) recorded.time = data.metadata.time;
  data.metadata = std::move(recorded);

  for (Module& module : data.modules) {
    const auto id = notes.build_ids.lower_bound(module.code_address);
    if (id != notes.build_ids.end() && id->first - module.code_address < module.code_size) module.build_id = id->second;
  }
  data.warnings.add_all(notes.warnings);
  if (!notes.averaged) return;
  data.now.interval = 0;
  for (auto& column : data.now.columns) {
    for (Measure& measure : column) measure.variance = std::numeric_limits<double>::quiet_NaN();
  }
}

void read_file_name(std::string_view name, Metadata& metadata) {
  // The prefix may hold dots and digits, so read from the right.
  name = file_name(name);
  const std::size_t extension = name.rfind(".heap");
  if (extension == std::string_view::npos) return;
  name = name.substr(0, extension);
  const auto take_last = [&] {
    const std::size_t dot = name.rfind('.');
    const std::string_view part = name.substr(dot + 1);
    name = name.substr(0, dot == std::string_view::npos ? 0 : dot);
    return part;
  };
  const std::string_view kind = take_last();
  if (const auto number = to_number(kind)) {  // gperftools writes `prefix.0001.heap`
    metadata.sequence = number;
    return;
  }
  const bool numbered = kind.find_first_of("imu") == 0 && to_number(kind.substr(1));
  const auto sequence = to_number(take_last());
  const auto pid = to_number(take_last());
  if ((kind != "f" && !numbered) || !sequence || !pid) return;
  metadata.pid = pid;
  metadata.sequence = sequence;
}

}  // namespace jeheap::detail
