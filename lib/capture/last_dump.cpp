#include "capture/last_dump.hpp"

#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <climits>

#include "base/threads.hpp"
#include "runtime/label_reading.hpp"
#include "runtime/process_facts.hpp"
#include "runtime/process_record.hpp"
#include "runtime/shared_state.hpp"

namespace jeheap::detail {
namespace {

/// Appends lines of notes to a file, through a buffer of its own.
class NoteLines {
 public:
  explicit NoteLines(int file) : file_(file) {}

  template <typename... Args>
  void print(fmt::format_string<Args...> format, Args&&... args) {
    std::array<char, 200> text = {};
    const auto end = fmt::format_to_n(text.data(), text.size(), format, std::forward<Args>(args)...);
    for (const char c : std::string_view(text.data(), end.out)) put(c);
  }

  /// Ends a line with values that are text.
  void end_with(std::initializer_list<std::string_view> values) {
    for (const std::string_view value : values) put(' '), encode_note(value, [this](char c) { put(c); });
    put('\n');
  }

  /// Returns errno, or 0, for all so far.
  int flush() {
    if (error_ == 0) error_ = write_all(file_, {buffer_.data(), size_});
    size_ = 0;
    return error_;
  }

 private:
  void put(char c) {
    if (size_ == buffer_.size()) flush();
    buffer_[size_++] = c;
  }

  int file_;
  std::array<char, 1024> buffer_ = {};
  std::size_t size_ = 0;
  int error_ = 0;
};

int note_build_id(dl_phdr_info* module, std::size_t /*size*/, void* lines) {
  const std::span segments(module->dlpi_phdr, module->dlpi_phnum);
  const auto code = std::ranges::find_if(
      segments, [](const ElfW(Phdr) & one) { return one.p_type == PT_LOAD && (one.p_flags & PF_X) != 0; });
  for (const ElfW(Phdr) & segment : segments) {
    if (segment.p_type != PT_NOTE || code == segments.end()) continue;
    const std::string_view id = find_build_id(
        {reinterpret_cast<const char*>(module->dlpi_addr + segment.p_vaddr), segment.p_memsz}, segment.p_align);
    if (id.empty()) continue;
    auto& out = *static_cast<NoteLines*>(lines);
    out.print("build_id {:#x} ", module->dlpi_addr + code->p_vaddr);
    for (const char byte : id) out.print("{:02x}", static_cast<unsigned char>(byte));
    out.print("\n");
  }
  return 0;
}

void note_all_label_sets(const LabelTable& table, NoteLines& out) {
  const LabelReader reader(table);
  const auto note = [&](std::uint32_t set) {
    // With no more captures than these, the function that holds it does not allocate.
    reader.for_each_label(set, [&out, set](std::string_view key, std::string_view value) {
      out.print("label_set {:x}", set), out.end_with({key, value});
    });
  };
  for (std::uint32_t set = 1; set <= table.set_count; ++set) note(set);
  note(LabelTable::other_set);
}

int append_notes(int file, const Jemalloc& jemalloc, const CaptureOptions& options, std::string_view trigger) {
  NoteLines out(file);
  out.print("\n{} {}\ntime_ns {}\npid {}\n", notes_heading, notes_version,
            to_nanoseconds(std::chrono::system_clock::now()), getpid());
  if (utsname system = {}; uname(&system) == 0) out.print("host"), out.end_with({system.nodename});
  out.print("started {}\n", own_start_time());
  if (const auto use = read_memory_use(jemalloc))
    out.print("memory {} {} {} {}\n", use->allocated, use->active, use->resident, use->rss);
  if (!trigger.empty()) out.print("label"), out.end_with({"trigger", trigger});
  for (const auto& [key, value] : options.labels) out.print("label"), out.end_with({key, value});
  if (const LabelTable* const table = shared_state().labels) note_all_label_sets(*table, out);
  dl_iterate_phdr(note_build_id, &out);
  out.print("warning"),
      out.end_with({"the process had no memory left, so this dump lacks some notes.", "taken_without_memory"});
  out.print("end\n");
  return out.flush();
}

// jemalloc reports success after a short write, but a whole dump ends with a whole line.
bool ends_with_newline(int file) {
  char last = 0;
  return pread(file, &last, 1, lseek(file, 0, SEEK_END) - 1) == 1 && last == '\n';
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): fmt throws only for a bad format string, and the compiler checks ours.
int write_last_dump(const char* path, const CaptureOptions& options, std::string_view trigger) noexcept {
  const Jemalloc jemalloc = find_jemalloc();
  // The rename would replace a device or a pipe.
  if (struct stat status = {}; !jemalloc.profiling || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
    return EINVAL;
  const std::string_view whole = path;
  std::array<char, PATH_MAX> temporary = {};
  fmt::format_to_n(temporary.data(), temporary.size() - 1, "{}.jeheap-{}-{}.tmp", whole.substr(0, whole.rfind('/') + 1),
                   own_thread_id(), to_nanoseconds(std::chrono::system_clock::now()));
  const Descriptor file(open(temporary.data(), O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0666));
  if (!file) return errno;
  const SizeLimitGuard guard;
  int error =
      jemalloc.write("prof.dump", static_cast<const char*>(temporary.data())) != 0 || !ends_with_newline(file.get())
          ? EIO
          : append_notes(file.get(), jemalloc, options, trigger);
  if (error == 0 && rename(temporary.data(), path) != 0) error = errno;
  if (error != 0) unlink(temporary.data());
  return error;
}

}  // namespace jeheap::detail
