#include <exception>
#include <new>

#include "arguments.hpp"
#include "terminal.hpp"

int main(int argc, char** argv) {
  using namespace jeheap::tool;
  try {
    const auto parsed = parse_arguments({argv + 1, argv + argc});
    const auto* arguments = std::get_if<Arguments>(&parsed);
    return arguments != nullptr ? arguments->command(*arguments) : std::get<int>(parsed);
  } catch (const std::bad_alloc&) {
    print_error("out of memory. Try fewer or smaller inputs, or --jobs 1.");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return exit_bad_input;
}
