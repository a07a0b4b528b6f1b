#pragma once

#include <jeheap/io.hpp>

namespace jeheap::tool {

/// An `Unpacker`. It writes nothing to disk, and passes over links.
void unpack_archive(const std::filesystem::path& path, std::size_t max_bytes, const ArchiveVisitor& visitor);

}  // namespace jeheap::tool
