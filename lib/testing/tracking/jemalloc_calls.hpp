#pragma once

#include <cstddef>

// jemalloc's own header also declares malloc, with attributes that our definition of it could not keep. These
// references are strong, so that --as-needed keeps jemalloc.
extern "C" {
std::size_t sallocx(const void* memory, int flags) noexcept;
std::size_t nallocx(std::size_t size, int flags) noexcept;
}
