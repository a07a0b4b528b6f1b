// A small service with a leak: it remembers every session and never forgets one.
// It dumps its heap after each batch of requests, for `jeheap top`, `diff` and `trend` to read.

#include <jemalloc/jemalloc.h>

#include <cstdio>
#include <deque>
#include <map>
#include <string>
#include <vector>

namespace shop {

class Service {
 public:
  [[gnu::noinline]] void load_catalog() {
    for (int item = 0; item < 40'000; ++item) catalog_.emplace_back(600, 'c');
  }

  [[gnu::noinline]] void handle_request(int id) {
    remember_session(id);
    cache_response(id);
  }

 private:
  [[gnu::noinline]] void remember_session(int id) { sessions_[id].resize(2000); }

  [[gnu::noinline]] void cache_response(int id) {
    responses_.emplace_back(4000, static_cast<char>('a' + id % 26));
    if (responses_.size() > 2000) responses_.pop_front();
  }

  std::vector<std::string> catalog_;
  std::map<int, std::vector<char>> sessions_;
  std::deque<std::string> responses_;
};

}  // namespace shop

int main() {
  shop::Service service;
  service.load_catalog();
  for (int request = 1; request <= 30'000; ++request) {
    service.handle_request(request);
    if (request % 3000 == 0 && mallctl("prof.dump", nullptr, nullptr, nullptr, 0) != 0) {
      std::fputs("cannot dump the heap: run me with MALLOC_CONF=prof:true, in a writable directory\n", stderr);
      return 1;
    }
  }
}
