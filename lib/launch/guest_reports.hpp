#pragma once

#include <functional>
#include <set>
#include <tuple>

#include "launch/launch.hpp"
#include "runtime/run_messages.hpp"

namespace jeheap::detail {

/// What the collector does with each thing that a guest sends, and what it tells the user.
///
/// A guest may run as another user, and its host may have been taken over. So nothing that it sends is run, or names a
/// file to write, and who it is comes from the kernel.
class GuestReports {
 public:
  GuestReports(const Launch& launch, std::function<void(const std::string&)> warn);

  /// Returns the text of the answer.
  std::string take(const ReceivedMessage& message, const ucred& peer);
  void take_departure(pid_t pid);
  /// For a process that has run for a while with no guest.
  void note_silent(pid_t pid, const std::string& name);

  /// The unprofiled and dropped processes so far.
  [[nodiscard]] DumpFacts missed() const;
  [[nodiscard]] bool gave_cause() const { return !causes_.empty() || !unprofiled_.empty(); }

 private:
  void take_dump(const ReceivedMessage& message, const ucred& peer);
  void take_notice(RunMessage::Notice notice, pid_t pid);
  std::string prepare_program(const ReceivedMessage& message, const ucred& peer);
  const ProgramTraits& traits_of(const Descriptor& file, const ucred& peer, const Environment& environment);
  StoredProcess& stored(const ucred& peer);
  void note_unprofiled(pid_t pid, const std::string& name, const std::string& cause);
  void say_once(const std::string& topic, const std::string& message);

  const ProfilingVariables& variables_;
  std::function<void(const std::string&)> warn_;
  DumpStore store_;
  /// By the program's device, inode and time of change, and the user.
  std::map<std::tuple<dev_t, ino_t, time_t, long, uid_t>, ProgramTraits> traits_;
  /// Why programs were not profiled, by their names as the kernel cuts them.
  std::map<std::string, std::string> causes_;
  std::map<std::uint64_t, UnprofiledProcess> unprofiled_;
  std::set<std::string> said_;
};

}  // namespace jeheap::detail
