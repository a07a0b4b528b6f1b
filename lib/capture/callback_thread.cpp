#include "capture/callback_thread.hpp"

#include <future>

#include "base/fail.hpp"
#include "runtime/process_facts.hpp"
#include "runtime/unprofiled.hpp"

namespace jeheap::detail {

std::thread start_own_thread(const char* name, std::function<void()> work) {
  if (!has_room_to_work())
    fail(ErrorCode::io, "there is too little memory left for the monitor's thread. Raise ulimit -v.");
  const BlockedSignals leave_signals_to_the_host;
  std::promise<void> started;
  const std::future<void> has_started = started.get_future();
  std::thread thread([name, work = std::move(work), started = std::move(started)]() mutable {
    const Unprofiled own_work;
    pthread_setname_np(pthread_self(), name);
    started.set_value();
    work();
  });
  has_started.wait();
  return thread;
}

CallbackThread::CallbackThread() : thread_(start_own_thread("jeheap-callback", [this] { run(); })) {}

CallbackThread::~CallbackThread() {
  if (is_current()) {
    thread_.detach();
    return;
  }
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void CallbackThread::post(std::function<void()> call) {
  const std::lock_guard lock(mutex_);
  calls_.push_back(std::move(call));
  wake_.notify_one();
}

std::size_t CallbackThread::waiting() {
  const std::lock_guard lock(mutex_);
  return calls_.size();
}

void CallbackThread::run() {
  while (!last_) {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [&] { return stopping_ || !calls_.empty(); });
    if (calls_.empty()) return;
    const std::function<void()> call = std::move(calls_.front());
    calls_.pop_front();
    lock.unlock();
    ignoring_exceptions([&] { call(); });
  }
  std::exchange(last_, {})();
}

}  // namespace jeheap::detail
