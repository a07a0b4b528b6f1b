#include "formats/completeness.hpp"

#include <cmath>

namespace jeheap::detail {

Usage Completeness::scale(RawPair pair) const {
  const auto objects = static_cast<double>(pair.objects);
  const auto bytes = static_cast<double>(pair.bytes);
  if (interval_ <= 0 || objects == 0 || bytes == 0) return {{objects}, {bytes}};
  const double size = bytes / objects;
  const double factor = 1 / sampling_probability(size, interval_);
  // The printed count is off by up to a half, and moves the factor too while objects are small.
  const double count_error = 0.5 / objects;
  const double factor_error = count_error * (factor - 1) * size / interval_;
  const auto sum = [](double value, double error) { return Measure{value, value * error * value * error}; };
  return {sum(objects * factor, count_error + factor_error), sum(bytes * factor, factor_error)};
}

[[gnu::flatten]] void Completeness::add(const RawPair& stack) {
  raw_.objects += stack.objects;
  raw_.bytes += stack.bytes;
  const Usage scaled = scale(stack);
  scaled_.objects += scaled.objects;
  scaled_.bytes += scaled.bytes;
}

namespace {

double tolerance(const Measure& header, const Measure& stacks) {
  return 0.01 * header.value + std::sqrt(header.variance) + 2 * std::sqrt(stacks.variance);
}

}  // namespace

bool Completeness::matches(RawPair header) const {
  if (header.objects == raw_.objects && header.bytes == raw_.bytes) return true;
  const Usage whole = scale(header);
  return std::abs(whole.bytes.value - scaled_.bytes.value) <= tolerance(whole.bytes, scaled_.bytes) &&
         std::abs(whole.objects.value - scaled_.objects.value) <= tolerance(whole.objects, scaled_.objects) &&
         interval_ > 0;
}

bool Completeness::falls_short_of(RawPair header) const {
  if (matches(header)) return false;
  const Usage whole = scale(header);
  return whole.bytes.value - scaled_.bytes.value > tolerance(whole.bytes, scaled_.bytes);
}

}  // namespace jeheap::detail
