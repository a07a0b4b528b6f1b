#include <jeheap/error.hpp>

#include "base/text.hpp"

namespace jeheap::inline v1 {

Error::Error(ErrorCode code, std::string_view message) : std::runtime_error(detail::printable(message)), code_(code) {}

}  // namespace jeheap::inline v1
