#pragma once

#include <jeheap/query.hpp>
#include <string_view>

namespace jeheap::tool {

/// True for names with a match of a Perl pattern. Throws `Error` for a bad pattern; so does the predicate, if a match
/// takes too long to decide.
NamePredicate compile_pattern(std::string_view pattern);

/// `first` may be empty.
NamePredicate either(NamePredicate first, NamePredicate second);

}  // namespace jeheap::tool
