#pragma once

#include <jeheap/jeheap.h>

#include <cstring>
#include <functional>
#include <jeheap/profile.hpp>

#include "base/fail.hpp"
#include "runtime/unprofiled.hpp"

// What the files of the C interface share.

struct jeheap_profile {
  jeheap::Profile profile;
};

/// The core library can thus use one without depending on the library that makes it.
struct jeheap_symbolizer {
  std::function<jeheap::Profile(const jeheap::Profile&)> symbolize;
};

namespace jeheap::detail {

/// Call it in a handler. It keeps the exception for `jeheap_last_error`, and returns its code.
int keep_last_error(const std::exception& failure) noexcept;

/// Returns 0, or the code of what the call threw.
template <typename Call>
int code_of(Call call) {
  try {
    call();
    return 0;
  } catch (const std::exception& failure) {
    return keep_last_error(failure);
  }
}

/// The handle that the call makes, with sampling off; null if it throws.
template <typename Call>
auto handle_from(Call call) {
  decltype(call()) handle = nullptr;
  code_of([&] { handle = unprofiled(call); });
  return handle;
}

template <typename Value>
Value* given(Value* pointer, std::string_view what) {
  if (pointer == nullptr)
    fail(ErrorCode::invalid_argument, "the {} is null. See whether the call that made it failed.", what);
  return pointer;
}

/// A copy of a caller's options, which may be those of an earlier or a later release.
template <typename Options>
Options sized_copy(const Options* options) {
  Options copy = {};
  if (options == nullptr) return copy;
  constexpr std::size_t largest = 4096;
  if (options->size < sizeof options->size || options->size > largest)
    fail(ErrorCode::invalid_argument, "the options' size is {}. Set it to their sizeof.", options->size);
  const std::string_view bytes(reinterpret_cast<const char*>(options), options->size);
  if (bytes.find_first_not_of('\0', sizeof copy) != std::string_view::npos)
    fail(ErrorCode::unsupported, "the options set a field of a later jeheap. Upgrade the library, or leave it 0.");
  std::memcpy(&copy, options, std::min(sizeof copy, options->size));
  return copy;
}

}  // namespace jeheap::detail
