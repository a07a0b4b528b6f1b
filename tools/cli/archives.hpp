#pragma once

#include <jeheap/io.hpp>

namespace jeheap::tool {

/// An `Unpacker`. It writes nothing to disk, and passes over links, programs and cores unread.
void unpack_archive(const std::filesystem::path& path, std::size_t max_bytes,
                    const std::function<void(const std::string& name, std::string_view bytes)>& use);

}  // namespace jeheap::tool
