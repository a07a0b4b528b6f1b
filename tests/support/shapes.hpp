#pragma once

// Series of known shape, sampled as jemalloc samples small objects at its default rate. Sizes are in MiB.

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <random>
#include <string>
#include <vector>

#include "analysis/trend_verdict.hpp"

namespace test {

struct Shape {
  std::string name;
  /// The live bytes at a time from 0 to 1. `cycle` runs from 0 to 1 three to five times, from a random start.
  std::function<double(double time, double cycle)> size;
  double churn;  ///< The share of the objects that is replaced between two dumps.
  jeheap::TrendVerdict truth;
  double target;  ///< How often the verdict must be right; 0 where none was set.
  bool may_be_too_soon = false;
};

inline std::vector<Shape> known_shapes() {
  using enum jeheap::TrendVerdict;
  const auto wave = [](double cycle) { return 25 + 15 * std::sin(2 * std::numbers::pi * cycle); };
  return {
      {"a steady leak", [](double t, double) { return 40 * t; }, 0, growing, 0.95},
      {"a leak after a warm-up", [](double t, double) { return 60 * std::min(1.0, 10 * t) + 40 * t; }, 0, growing,
       0.95},
      {"a leak after a long warm-up", [](double t, double) { return t < 0.6 ? 200 * t : 60 + 100 * t; }, 0, growing,
       0.95},
      {"a leak that slows", [](double t, double) { return t < 0.5 ? 64 * t : 24 + 16 * t; }, 0, growing, 0.95},
      {"a leak under a cycle", [=](double t, double cycle) { return wave(cycle) + 40 * t; }, 0, growing, 0.95},
      {"a leak in the last fifth", [](double t, double) { return 5 + 200 * std::max(0.0, t - 0.8); }, 0, growing, 0.95,
       true},
      {"a leak in the last twentieth", [](double t, double) { return 5 + 800 * std::max(0.0, t - 0.95); }, 0, growing,
       0.95, true},
      {"a cache that fills ever more slowly", [](double t, double) { return -40 * std::expm1(-10 * t); }, 0, stepped,
       0.95},
      {"a cache that is full halfway", [](double t, double) { return std::min(40.0, 80 * t); }, 0, stepped, 0.95},
      {"a cache that fills, and churns", [](double t, double) { return -40 * std::expm1(-10 * t); }, 0.25, stepped, 0},
      {"flat", [](double, double) { return 30; }, 0, steady, 0.98},
      {"slow churn", [](double, double) { return 30; }, 0.05, steady, 0.98},
      {"churn", [](double, double) { return 30; }, 0.25, steady, 0.98},
      {"full churn", [](double, double) { return 30; }, 1, steady, 0.98},
      {"a sawtooth", [](double, double cycle) { return 40 * cycle; }, 0, steady, 0.98},
      {"a cycle", [=](double, double cycle) { return wave(cycle); }, 0.25, steady, 0.98},
      {"a leak in stairs", [](double t, double) { return 8 * std::floor(5.5 * t); }, 0, growing, 0},
      {"a leak under churn", [](double t, double) { return 30 + 40 * t; }, 0.25, growing, 0},
      {"a leak under bursts", [](double t, double cycle) { return 40 * t + (cycle < 0.15 ? 200 : 0); }, 0, growing, 0},
  };
}

/// The share of `trials` series that get the right verdict. Uneven gaps between dumps differ up to sevenfold.
inline double share_right(const Shape& shape, int dumps, bool uneven, int trials) {
  constexpr double unit = 0.5;
  std::mt19937_64 random(static_cast<unsigned>(dumps));
  std::uniform_real_distribution<> uniform;
  int right = 0;
  for (int trial = 0; trial < trials; ++trial) {
    std::vector<jeheap::detail::Reading> readings(static_cast<std::size_t>(dumps));
    for (std::size_t i = 1; i < readings.size(); ++i)
      readings[i].time = readings[i - 1].time + (uneven ? 0.25 + 1.5 * uniform(random) : 1);
    const double phase = uniform(random);
    const double cycles = 3 + 2 * uniform(random);
    double size = 0;
    int samples = 0;
    for (jeheap::detail::Reading& reading : readings) {
      const double time = reading.time / readings.back().time;
      const double next = shape.size(time, std::fmod(phase + cycles * time, 1));
      const double kept = std::min(size * (1 - shape.churn), next);
      if (kept < size) samples = std::binomial_distribution<>(samples, kept / size)(random);
      if (kept < next) samples += std::poisson_distribution<>((next - kept) / unit)(random);
      size = next;
      reading = {reading.time, samples * unit, samples * unit * unit};
    }
    const jeheap::detail::Judgement found = jeheap::detail::judge_trend(readings, unit);
    right += found.verdict == shape.truth || (shape.may_be_too_soon && found.too_soon) ? 1 : 0;
  }
  return static_cast<double>(right) / trials;
}

}  // namespace test
