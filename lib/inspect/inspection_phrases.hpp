#pragma once

#include <jeheap/inspect.hpp>

// What the text and the page both say of an inspection. inspection_text.cpp has the words.
namespace jeheap::detail {

/// How much there is, and how much of it is lost.
std::string inspection_headline(const Inspection& inspection);
/// How the figures are to be read.
std::string inspection_remarks(const Inspection& inspection);
/// The inspection must have had a base.
std::string describe_change_since_base(const Inspection& inspection);

/// The holders and what is lost, by their growth since the base and then by size.
std::vector<const Holder*> holders_by_concern(const Inspection& inspection);

/// Such as `thread-local`.
std::string_view describe(HolderKind kind);
/// Empty unless the holder pins much.
std::string describe_pinning(const Holder& holder);

/// Such as `4.0 million objects, mostly shop::Session`.
std::string describe_objects(const ObjectGroup& group);
/// Such as `→ 32.0 MiB table → 4.0 million objects, mostly shop::Session`.
std::string describe_path(const ObjectGroup& group);
/// For a part of what is lost, such as `in cycles`.
std::string_view describe_way_of_loss(const ObjectGroup& group);
/// A line for each site with a tenth of the samples. They are estimates, and the group's bytes are exact.
void add_site_lines(const ObjectGroup& group, std::string_view indent, std::vector<std::string>& lines);

}  // namespace jeheap::detail
