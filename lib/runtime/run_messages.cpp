#include "runtime/run_messages.hpp"

#include <cstring>

namespace jeheap::detail {
namespace {

union PassedDescriptor {
  cmsghdr header;
  std::array<char, CMSG_SPACE(sizeof(int))> room;
};

}  // namespace

sockaddr_un abstract_address(const RunSettings& settings) {
  sockaddr_un address = {AF_UNIX, {}};
  fmt::format_to(address.sun_path + 1, "jeheap-{:x}", settings.socket_name);
  return address;
}

sockaddr_un file_address(const RunSettings& settings, int directory) {
  sockaddr_un address = {AF_UNIX, {}};
  fmt::format_to(address.sun_path, "/proc/thread-self/fd/{}/.jeheap-{:x}.socket", directory, settings.socket_name);
  return address;
}

bool send_message(int socket, const RunMessage& message, std::span<const std::string_view> words, int file) {
  constexpr std::size_t most_words = watched_variables.size() + 1;
  std::array<iovec, 1 + 2 * most_words> parts = {{{const_cast<RunMessage*>(&message), sizeof message}}};
  msghdr packet = {};
  packet.msg_iov = parts.data();
  packet.msg_iovlen = 1;
  for (const std::string_view word : words.first(std::min(words.size(), most_words))) {
    parts[packet.msg_iovlen++] = {const_cast<char*>(word.data()), word.size()};
    parts[packet.msg_iovlen++] = {const_cast<char*>(""), 1};
  }
  PassedDescriptor passed = {};
  if (file >= 0) {
    passed.header.cmsg_len = CMSG_LEN(sizeof file);
    passed.header.cmsg_level = SOL_SOCKET;
    passed.header.cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(&passed.header), &file, sizeof file);
    packet.msg_control = &passed;
    packet.msg_controllen = sizeof passed;
  }
  return TEMP_FAILURE_RETRY(sendmsg(socket, &packet, MSG_NOSIGNAL)) > 0;
}

std::optional<ReceivedMessage> receive_message(int socket, std::uint64_t secret, std::span<char> room, int flags) {
  ReceivedMessage received;
  std::array<iovec, 2> parts = {{{&received.head, sizeof received.head}, {room.data(), room.size()}}};
  PassedDescriptor passed = {};
  msghdr packet = {};
  packet.msg_iov = parts.data();
  packet.msg_iovlen = parts.size();
  packet.msg_control = &passed;
  packet.msg_controllen = CMSG_LEN(sizeof(int));
  const ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &packet, flags | MSG_CMSG_CLOEXEC));
  if (size < 0) return std::nullopt;
  if (packet.msg_controllen != 0 && passed.header.cmsg_type == SCM_RIGHTS) {
    int file = -1;
    std::memcpy(&file, CMSG_DATA(&passed.header), sizeof file);
    received.file = Descriptor(file);
  }
  const auto bytes = static_cast<std::size_t>(size);
  errno = EPROTO;
  if (bytes < sizeof received.head || received.head.secret != secret || (packet.msg_flags & MSG_TRUNC) != 0)
    return std::nullopt;
  received.text = {room.data(), bytes - sizeof received.head};
  return received;
}

}  // namespace jeheap::detail
