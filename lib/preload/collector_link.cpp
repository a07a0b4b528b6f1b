#include "preload/collector_link.hpp"

#include <fcntl.h>

namespace jeheap::detail {

bool CollectorLink::connect() {
  socket_ = Descriptor(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  // The host may be waiting for us, so a collector that has been stopped must not hold it up for long.
  constexpr timeval patience = {5, 0};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(socket_.get(), SOL_SOCKET, option, &patience, sizeof patience);
  const auto reaches = [this](const sockaddr_un& address) {
    return ::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  };
  if (reaches(abstract_address(settings_))) return true;
  const Descriptor directory(open(settings_.directory.c_str(), O_PATH | O_CLOEXEC));
  return reaches(file_address(settings_, directory.get()));
}

std::optional<std::string_view> CollectorLink::ask(RunMessage::Kind kind, std::uint8_t detail, int file,
                                                   std::span<const std::string_view> words, std::span<char> room) {
  if ((socket_ || connect()) && send_message(socket_.get(), {settings_.guest_secret, kind, detail}, words, file)) {
    while (const auto reply = receive_message(socket_.get(), settings_.collector_secret, room)) {
      if (reply->head.kind == RunMessage::Kind::answer) return reply->text;
      dump_requested_ = true;
    }
  }
  close();
  return std::nullopt;
}

bool CollectorLink::take_dump_request() {
  if (socket_ && receive_message(socket_.get(), settings_.collector_secret, {}, MSG_DONTWAIT)) return true;
  if (socket_ && errno != EAGAIN) close();
  return std::exchange(dump_requested_, false);
}

}  // namespace jeheap::detail
