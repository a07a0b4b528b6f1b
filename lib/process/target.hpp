#pragma once

#include <chrono>
#include <cstring>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/buffer.hpp"
#include "base/range.hpp"
#include "base/scoped.hpp"
#include "formats/dump_notes.hpp"
#include "process/processor.hpp"

// Another process, or its core file, as memory and threads. All that it holds is untrusted: a pointer may lead
// anywhere, and a count may be anything.
namespace jeheap::detail {

using Seconds = std::chrono::duration<double>;

/// Neither a kernel nor a jemalloc has smaller pages.
constexpr std::uint64_t smallest_page = 4096;
constexpr std::uint64_t word_size = 8;

struct TargetMapping {
  Range range;
  bool readable = false;
  bool writable = false;
  bool executable = false;
  bool shared = false;
  std::uint64_t offset = 0;
  std::string path = {};  ///< A file's, a name such as `[stack]`, or nothing.

  [[nodiscard]] bool is_file() const { return path.starts_with('/'); }
  /// A program may write pointers to anonymous memory, and then make it constant. A device's memory is left out, as
  /// reading it may have effects.
  [[nodiscard]] bool may_hold_pointers() const {
    const bool is_device =
        (path.starts_with("/dev/") && !path.starts_with("/dev/zero") && !path.starts_with("/dev/shm/")) ||
        path.starts_with("anon_inode:") || path.starts_with("[v");
    return readable && (writable || !is_file()) && !is_device;
  }
};

/// A thread that is not running.
struct TargetThread {
  std::uint64_t id = 0;
  std::uint64_t stack_pointer = 0;
  std::uint64_t thread_pointer = 0;
  std::vector<std::uint64_t> registers = {};  ///< As the kernel's `user_regs_struct` has them.
  std::vector<std::uint64_t> vector_registers = {};

  /// Takes in one of the sets of registers that ptrace and cores have, such as `NT_PRSTATUS`. Other types are ignored.
  void take_registers(const Processor& processor, std::uint32_t type, std::string_view content);
  /// False for one that could not be stopped, as it is stuck in the kernel.
  [[nodiscard]] bool has_registers() const { return stack_pointer != 0; }
};
using ThreadWork = std::function<void(const std::vector<TargetThread>&)>;

/// One stretch of memory to copy. Afterwards `bytes` is cut to what could be read from its start.
struct Transfer {
  std::uint64_t address;
  std::span<char> bytes;
};

/// The times of a running process, in nanoseconds on its own monotonic clock.
struct TargetClock {
  std::uint64_t started = 0;
  std::uint64_t now = 0;
};

class Target : Pinned {
 public:
  virtual ~Target() = default;

  virtual void transfer(std::span<Transfer> transfers) const = 0;
  /// The parts that may hold anything but zeros or a file's own bytes. Reading the others could make them resident.
  [[nodiscard]] virtual std::vector<Range> used_parts(Range range) const = 0;
  /// Does the work while no thread runs, perhaps on another thread of ours, and returns how long the process stood
  /// still. A read that comes after `limit` throws `Error`.
  virtual Seconds hold_still(Seconds limit, const ThreadWork& work) = 0;
  /// Brings `mappings` up to date, and returns them in the form of /proc.
  virtual std::string read_mappings() = 0;
  /// Where the file of a mapping may be. Each must be checked.
  [[nodiscard]] virtual std::vector<std::filesystem::path> places_of(const TargetMapping& mapping) const = 0;
  /// Sets what is known of the process apart from its memory.
  virtual void describe(DumpNotes& notes) const = 0;
  /// A core has none.
  [[nodiscard]] virtual std::optional<TargetClock> clock() const { return std::nullopt; }

  /// As much as can be read from the start.
  [[nodiscard]] std::string bytes_at(std::uint64_t address, std::size_t size) const;
  /// 0 if it cannot be read.
  [[nodiscard]] std::uint64_t word_at(std::uint64_t address) const;
  [[nodiscard]] std::string text_at(std::uint64_t address, std::size_t longest) const;
  [[nodiscard]] const TargetMapping* mapping_at(std::uint64_t address) const;

  /// Shows `use` the used parts, a piece at a time. A piece begins with the last `overlap` bytes of the one before, if
  /// they adjoin.
  void scan(Range range, std::size_t overlap, const std::function<void(std::uint64_t, std::string_view)>& use) const;

  std::string name;          ///< As the user gave it, for messages.
  std::optional<pid_t> pid;  ///< Of a process that is running.
  const Processor* processor = nullptr;
  std::uint64_t page_size = smallest_page;  ///< Its kernel's.
  std::vector<TargetMapping> mappings;      ///< In order.
  std::uint64_t most_bytes = 0;             ///< No structure in it can be larger.

  std::string damage;  ///< What is known to be missing from it, or nothing.

 private:
  mutable std::string scan_room_;
};

/// A field of a record that was read, or 0 if the record is too short.
template <typename Number = std::uint64_t>
Number field_at(std::string_view record, std::uint64_t offset) {
  Number number = {};
  if (offset <= record.size() && record.size() - offset >= sizeof number)
    std::memcpy(&number, record.data() + offset, sizeof number);
  return number;
}

/// Reads many small records at once, and neighbours as one, since the kernel charges for each piece.
class RecordBatch {
 public:
  void add(std::uint64_t address, std::size_t size) { records_.push_back({address, size}); }
  void read(const Target& target);
  /// Forgets the records, and keeps their room for the next.
  RecordBatch& restart() { return records_.clear(), *this; }

  [[nodiscard]] std::size_t size() const { return records_.size(); }
  [[nodiscard]] std::uint64_t address(std::size_t index) const { return records_[index].address; }
  /// In the order of adding. It is empty unless all of it could be read.
  std::string_view operator[](std::size_t index) const { return {records_[index].bytes, records_[index].size}; }

 private:
  struct Record {
    std::uint64_t address;
    std::size_t size;
    const char* bytes = nullptr;
  };

  std::vector<Record> records_;
  Buffer room_;
};

}  // namespace jeheap::detail
