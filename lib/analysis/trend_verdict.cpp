#include "analysis/trend_verdict.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace jeheap::detail {
namespace {

/// A level up to dump `from`, a straight rise to dump `to`, and a level from there on.
struct Ramp {
  std::size_t from = 0;
  std::size_t to = 0;
  double rise = 0;
  double squared_error = std::numeric_limits<double>::infinity();
};

template <typename Position>
Ramp fit(std::span<const double> values, Position position) {
  const auto count = static_cast<double>(values.size());
  double mean_x = 0;
  double mean_y = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    mean_x += position(i) / count;
    mean_y += values[i] / count;
  }
  double xx = 0;
  double xy = 0;
  double yy = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double x = position(i) - mean_x;
    const double y = values[i] - mean_y;
    xx += x * x;
    xy += x * y;
    yy += y * y;
  }
  return {.rise = xy / xx, .squared_error = std::max(0.0, yy - xy * xy / xx)};
}

struct Fits {
  Ramp ongoing;   // still moving at the last dump
  Ramp finished;  // over within two dumps, or level for the last quarter
};

Fits fit_ramps(std::span<const double> values) {
  const std::size_t last = values.size() - 1;
  // A long series is tried on a grid, and at its largest jump.
  std::vector<std::size_t> knots = {last};
  for (std::size_t i = 0; i < last; i += last / 32 + 1) knots.push_back(i);
  std::size_t jump = 0;
  for (std::size_t i = 0; i < last; ++i) {
    if (std::abs(values[i + 1] - values[i]) > std::abs(values[jump + 1] - values[jump])) jump = i;
  }
  knots.insert(knots.end(), {jump, jump + 1});

  Fits fits;
  for (const std::size_t from : knots) {
    for (const std::size_t to : knots) {
      if (to <= from) continue;
      const bool ongoing = to == last && to - from >= std::min<std::size_t>(3, last) && last > 1;
      if (!ongoing && to - from > 2 && last - to < std::max<std::size_t>(2, values.size() / 4)) continue;
      Ramp ramp = fit(values, [&](std::size_t i) {
        return static_cast<double>(std::clamp(i, from, to) - from) / static_cast<double>(to - from);
      });
      ramp.from = from;
      ramp.to = to;
      Ramp& best = ongoing ? fits.ongoing : fits.finished;
      if (ramp.squared_error < best.squared_error) best = ramp;
    }
  }
  return fits;
}

/// The moves from each dump to the next. In one process they are free of the error that surviving samples share.
struct Moves {
  double count = 0;
  double sum = 0;
  double squares = 0;

  Moves(std::span<const double> values, std::size_t skip_from, std::size_t skip_to) {
    for (std::size_t i = 0; i + 1 < values.size(); ++i) {
      if (i >= skip_from && i < skip_to) continue;
      const double move = values[i + 1] - values[i];
      ++count;
      sum += move;
      squares += move * move;
    }
  }

  // Whether they lean one way by more than their scatter, and than chance gives that many samples of weight `unit`.
  [[nodiscard]] bool drift(double unit) const {
    if (count < 3 || sum == 0) return false;
    const double scatter = (squares - sum * sum / count) * count / (count - 1);
    return std::abs(sum) > (3.3 + 6 / count) * std::sqrt(std::max(scatter, unit * std::abs(sum)));
  }
};

}  // namespace

double slope(std::span<const double> values) {
  if (std::ranges::all_of(values, [&](double value) { return value == values[0]; })) return 0;
  return fit(values, [](std::size_t i) { return static_cast<double>(i); }).rise;
}

TrendVerdict judge_trend(std::span<const Measure> series) {
  std::vector<double> values;
  Measure sum;
  for (const Measure& measure : series) {
    values.push_back(measure.value);
    sum += measure;
  }
  // With an unknown sampling interval, only the scatter of the values speaks.
  const double unit = sum.variance > 0 ? sum.variance / sum.value : 0;
  const auto [least, most] = std::ranges::minmax(values);
  if (net_value(most, least) <= 8 * unit) return TrendVerdict::steady;

  const auto direction = [](double rise) { return rise > 0 ? TrendVerdict::growing : TrendVerdict::shrinking; };
  const auto stands_out = [&](const Ramp& ramp) {
    const double scatter = std::sqrt(ramp.squared_error / std::max(1.0, static_cast<double>(values.size()) - 2));
    const double size = std::abs(ramp.rise);
    const bool beyond_sampling = size > 3.3 * std::sqrt(unit * (values[ramp.from] + values[ramp.to]));
    // If the site is quiet at other times, its samples survive, and only those that came or went are uncertain.
    const Moves rest(values, ramp.from, ramp.to);
    const bool beyond_churn = rest.count >= 3 && size > 4 * std::sqrt(unit * size + rest.squares);
    return size > 4 * scatter && (beyond_sampling || beyond_churn);
  };

  const Fits fits = fit_ramps(values);
  const Moves all(values, 0, 0);
  const bool drifts = all.drift(unit);
  if (fits.finished.squared_error < fits.ongoing.squared_error / 2) {
    const Moves rest(values, fits.finished.from, fits.finished.to);
    if (rest.drift(unit)) return direction(rest.sum);
    // A slow leak pauses by chance. It has stopped only if the pause should have held many samples.
    const std::size_t end = fits.finished.to;
    const double expected = all.sum / static_cast<double>(end) * static_cast<double>(values.size() - 1 - end);
    const double seen = values.back() - values[end];
    const bool paused = end - fits.finished.from > 2 && (std::abs(expected) < 5 * unit || seen / expected > 0.25);
    if (drifts && paused) return direction(all.sum);
    return drifts || stands_out(fits.finished) ? TrendVerdict::stepped : TrendVerdict::steady;
  }
  if (drifts) return direction(all.sum);
  if (fits.finished.squared_error < fits.ongoing.squared_error && fits.finished.to - fits.finished.from <= 2) {
    return stands_out(fits.finished) ? TrendVerdict::stepped : TrendVerdict::steady;
  }
  return stands_out(fits.ongoing) ? direction(fits.ongoing.rise) : TrendVerdict::steady;
}

}  // namespace jeheap::detail
