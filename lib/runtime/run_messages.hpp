#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/files.hpp"
#include "runtime/run_settings.hpp"

// What passes between the guests, which are the copies of the preload library, and the collector of their `run`. Each
// message is one packet on a Unix socket, and the collector answers each. Nothing here allocates, so that a child of
// vfork may use it.
namespace jeheap::detail {

struct RunMessage {
  enum class Kind : std::uint8_t {
    hello,        ///< The process is watched. `detail` says whether the host has taken the signal for itself.
    dump,         ///< The file is a dump, and `detail` its place in `run_triggers`. The text lists its perf maps.
    log,          ///< The file is an allocation log.
    code_names,   ///< The file has lines for the process's perf map.
    fill_maps,    ///< The guest cannot read its memory map, and wants it written to the file.
    failure,      ///< The text says why the process gives no dumps.
    notice,       ///< `detail` is a `Notice`.
    program,      ///< The file is about to be run. The text has its name and its `watched_variables`.
    answer,       ///< For a `program`, the text has the variables to set, and the names of those to remove.
    dump_request  ///< From the collector, at any time.
  };
  enum Notice : std::uint8_t { filters_calls, deep_binding, recursion_error };
  /// The `detail` of a `program`.
  enum Circumstance : std::uint8_t { changed_user = 1, cannot_load_guest = 2 };

  std::uint64_t secret = 0;
  Kind kind = Kind::hello;
  std::uint8_t detail = 0;
  std::array<char, 6> padding = {};
};

/// Texts are words that each end in a NUL.
constexpr std::size_t longest_message_text = 8192;

/// The variables that decide whether a program is profiled.
inline constexpr auto watched_variables =
    std::to_array<std::string_view>({"LD_PRELOAD", "LD_LIBRARY_PATH", "MALLOC_CONF", "JE_MALLOC_CONF",
                                     "_RJEM_MALLOC_CONF", RunSettings::variable, RunSettings::control_variable});

/// The collector listens at two addresses. The abstract one can be reached from a chroot and by any user, and the file
/// in the dumps' directory from another network namespace.
sockaddr_un abstract_address(const RunSettings& settings);
/// By way of an open directory, since the directory's path may be too long for an address.
sockaddr_un file_address(const RunSettings& settings, int directory);

/// `file` is a descriptor to pass along, or -1.
bool send_message(int socket, const RunMessage& message, std::span<const std::string_view> words = {}, int file = -1);

struct ReceivedMessage {
  RunMessage head;
  std::string_view text;
  Descriptor file;
};

/// Nothing if the peer has gone, lacks the secret or takes too long; errno is then `EAGAIN` only for the last.
std::optional<ReceivedMessage> receive_message(int socket, std::uint64_t secret, std::span<char> room, int flags = 0);

}  // namespace jeheap::detail
