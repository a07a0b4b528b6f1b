#include "formats/completeness.hpp"

#include <cmath>

#include "model/measure.hpp"

namespace jeheap::detail {

Completeness::Scaled Completeness::scale(RawPair pair) const {
  const auto objects = static_cast<double>(pair.objects);
  const auto bytes = static_cast<double>(pair.bytes);
  if (interval_ <= 0 || objects == 0 || bytes == 0) return {{objects}, {bytes}};
  const double size = bytes / objects;
  const double factor = 1 / sampling_probability(size, interval_);
  // The printed count is off by up to a half, and moves the factor too while objects are small.
  const double count_error = 0.5 / objects;
  const double factor_error = count_error * (factor - 1) * size / interval_;
  const auto sum = [](double value, double error) { return Sum{value, value * error * value * error}; };
  return {sum(objects * factor, count_error + factor_error), sum(bytes * factor, factor_error)};
}

void Completeness::add(RawPair stack) {
  raw_.objects += stack.objects;
  raw_.bytes += stack.bytes;
  const Scaled scaled = scale(stack);
  for (const auto member : {&Scaled::objects, &Scaled::bytes}) {
    (scaled_.*member).value += (scaled.*member).value;
    (scaled_.*member).squared_error += (scaled.*member).squared_error;
  }
}

namespace {

template <typename Sum>
double tolerance(const Sum& header, const Sum& stacks, double share) {
  return share * header.value + std::sqrt(header.squared_error) + 2 * std::sqrt(stacks.squared_error);
}

}  // namespace

bool Completeness::matches(RawPair header) const {
  if (header.objects == raw_.objects && header.bytes == raw_.bytes) return true;
  const Scaled whole = scale(header);
  return std::abs(whole.bytes.value - scaled_.bytes.value) <= tolerance(whole.bytes, scaled_.bytes, 0.01) &&
         std::abs(whole.objects.value - scaled_.objects.value) <= tolerance(whole.objects, scaled_.objects, 0.01) &&
         interval_ > 0;
}

bool Completeness::falls_short_of(RawPair header) const {
  if (matches(header)) return false;
  const Scaled whole = scale(header);
  return whole.bytes.value - scaled_.bytes.value > tolerance(whole.bytes, scaled_.bytes, 0.01);
}

}  // namespace jeheap::detail
