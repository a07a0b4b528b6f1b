#pragma once

#include <jeheap/annotate.hpp>

// The calls that lib/api exports from this module. The public headers state their contracts.
namespace jeheap::detail {

SourceListing list_source(const Profile& profile, const AnnotateOptions& options);
CallListing list_calls(const Profile& profile, const AnnotateOptions& options);
std::string source_listing_text(const SourceListing& listing, const TextOptions& options);
std::string call_listing_text(const CallListing& listing, const TextOptions& options);
std::string source_listing_json(const SourceListing& listing);
std::string call_listing_json(const CallListing& listing);

}  // namespace jeheap::detail
