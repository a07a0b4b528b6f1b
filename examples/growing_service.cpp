// A service that grows for about a minute, in two ways: it never forgets a session, and it loses each request's header.
// docs/inspect.md finds both from outside.

#include <array>
#include <chrono>
#include <cstdlib>
#include <memory>
#include <thread>
#include <unordered_map>

namespace shop {

struct Session {
  virtual ~Session() = default;
  std::array<char, 300> cart = {};
};

std::unordered_map<int, std::unique_ptr<Session>> sessions;
void* volatile current_header;

[[gnu::noinline]] void remember_session(int id) { sessions[id] = std::make_unique<Session>(); }
[[gnu::noinline]] void parse_header() { current_header = std::calloc(1, 160); }

}  // namespace shop

int main() {
  constexpr int most_requests = 2'000'000;
  for (int id = 0; id < most_requests; ++id) {
    shop::parse_header();
    shop::remember_session(id);
    if (id % 300 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}
