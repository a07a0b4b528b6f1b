#pragma once

/// Marks a declaration as part of the libraries' interface. Everything else is hidden.
#define JEHEAP_API __attribute__((visibility("default")))
