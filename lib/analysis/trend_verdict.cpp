#include "analysis/trend_verdict.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "model/measure.hpp"

namespace jeheap::detail {
namespace {

/// Chance passes this many standard deviations one time in twenty. That is enough to say that a sure rise goes on.
constexpr double likely_deviations = 2;
/// Fitting every ramp takes the square of this many steps.
constexpr std::size_t most_slices = 96;
/// A series of at least twice this many readings is also judged by the lowest reading in each of this many parts.
constexpr std::size_t floor_count = 8;

// The rest were set together so that `tools/dev bench shapes` meets its targets. Each says what gives way first.

/// In a random walk, the squares of the falls are half of the variance of the whole move. They understate it in the
/// walks that happen to rise, and with less than this over 2% of slowly churning sites would read as growing.
constexpr double falls_to_variance = 10;
/// A line explains up to this much of a few cycles, as a share of what it leaves unexplained, however many dumps show
/// them.
constexpr double least_fit = 0.35;
/// The further share that luck gives one line, times the spare readings. Less takes a sawtooth in 12 dumps for a leak.
constexpr double line_luck = 2.1;
/// The same for the best of all ramps, which has far more ways to be lucky.
constexpr double ramp_luck = 14;
/// A ramp that is over has one more free parameter than one that goes on, so it always fits a little better. It must
/// do so by this factor, and by more in a short series, or a leak that slows would read as a step.
constexpr double step_evidence = 1.25;
constexpr double step_luck = 8;
/// A steady leak puts half of its second half's rise into the last quarter. A cache that fills ever more slowly puts
/// less than this there.
constexpr double last_quarter_share = 0.15;

/// What goes against a rise, or with a `direction` below zero against a fall.
struct Setbacks {
  double squares = 0;  ///< Of the single moves.
  double deepest = 0;  ///< From any reading to any later one.

  Setbacks(Readings readings, double direction) {
    const double sign = std::copysign(1.0, direction);
    double highest = sign * readings.front().value;
    for (std::size_t i = 1; i < readings.size(); ++i) {
      squares += std::pow(std::min(0.0, sign * (readings[i].value - readings[i - 1].value)), 2);
      highest = std::max(highest, sign * readings[i].value);
      deepest = std::max(deepest, highest - sign * readings[i].value);
    }
  }
};

double end_to_end(Readings readings) { return net_value(readings.back().value, readings.front().value); }

// Where samples survive, only those that came or went are uncertain, and the setbacks show how many went.
bool climbs(Readings readings, double unit, double deviations) {
  const double rise = end_to_end(readings);
  const double variance = unit * std::abs(rise) + falls_to_variance * Setbacks(readings, rise).squares;
  return std::abs(rise) > deviations * std::sqrt(variance);
}

// Where it swings, a ramp must account for more than cycles and luck do, and exceed the error of two fresh samplings.
bool stands_out(Readings readings, const RampFitter& fitter, const Ramp& ramp, double unit, double luck) {
  const double spare = static_cast<double>(readings.size()) - 2;
  const double explained = fitter.spread() - ramp.squared_error;
  const double variance =
      std::max(readings[ramp.from].variance + readings[ramp.to].variance, unit * std::abs(ramp.rise));
  return spare > 2 && explained > (least_fit + luck / spare) * ramp.squared_error &&
         std::abs(ramp.rise) > sure_deviations * std::sqrt(variance);
}

struct Ramps {
  Ramp ongoing;   ///< The best that is still moving at the end, and for more than one move.
  Ramp finished;  ///< The best that is a jump, or is level for the last quarter.
};

bool is_jump(const Ramp& ramp) { return ramp.to - ramp.from <= 2; }

Ramps fit_ramps(Readings readings, const RampFitter& fitter) {
  Ramps best;
  for (std::size_t to = 1; to < readings.size(); ++to) {
    for (std::size_t from = 0; from < to; ++from) {
      const Ramp ramp = fitter.fit(from, to);
      const bool ongoing = to + 1 == readings.size() && to - from > 1;
      if (!ongoing && !is_jump(ramp) && readings[to].time > 0.75) continue;
      Ramp& rival = ongoing ? best.ongoing : best.finished;
      if (ramp.squared_error < rival.squared_error) rival = ramp;
    }
  }
  return best;
}

// From the last reading at or before that share of the time, but with at least that many moves.
Readings since(Readings readings, double time, std::size_t moves) {
  const auto later =
      static_cast<std::size_t>(std::ranges::count_if(readings, [&](const Reading& one) { return one.time > time; }));
  return readings.last(std::min(readings.size(), std::max(later, moves) + 1));
}

// How far it moves apart from the step, if that is still going on.
std::optional<double> drift_beside(Readings readings, const Ramp& step, double unit, double deviations) {
  std::vector<Reading> rest(readings.begin(), readings.end());
  if (is_jump(step)) {
    for (std::size_t i = step.from; i < rest.size(); ++i)
      rest[i].value -= readings[std::min(i, step.to)].value - readings[step.from].value;
  }
  // A warm-up that lasts into the second half would dwarf the leak that follows it.
  const Readings half = since(rest, std::max(0.5, is_jump(step) ? 0 : readings[step.to].time), 3);
  if (climbs(half, unit, deviations)) {
    if (end_to_end(since(readings, 0.75, 2)) / end_to_end(half) < last_quarter_share) return std::nullopt;
    return end_to_end(half);
  }
  const Readings later = since(rest, std::max(0.25, is_jump(step) ? 0 : readings[step.to].time), 3);
  const RampFitter fitter(later);
  const Ramp line = fitter.line();
  if (deviations < sure_deviations && stands_out(later, fitter, line, unit, ramp_luck)) return line.rise;
  return std::nullopt;
}

TrendVerdict moving(double rise) { return rise > 0 ? TrendVerdict::growing : TrendVerdict::shrinking; }

Judgement judge_slices(Readings readings, double unit) {
  const RampFitter fitter(readings);
  const Ramp line = fitter.line();
  const auto [ongoing, finished] = fit_ramps(readings, fitter);
  const auto count = static_cast<double>(readings.size());
  const double whole = end_to_end(readings);
  // Where nothing much goes against the move, its two ends measure it better than any fit.
  const bool quiet = Setbacks(readings, whole).deepest < std::abs(whole) / 4;
  const bool is_step = finished.squared_error * step_evidence * (1 + step_luck / count) < ongoing.squared_error;
  const Ramp& best = is_step ? finished : ongoing;
  const bool has_ramp = climbs(readings, unit, sure_deviations) || stands_out(readings, fitter, best, unit, ramp_luck);
  const bool has_line = stands_out(readings, fitter, line, unit, line_luck);

  // The cases are, in order: a ramp that goes on, a line under swings, a drift beside a step, and rising floors.
  if (has_ramp && !is_step) return {moving(best.rise), quiet ? whole : best.rise};
  if (has_line && !(has_ramp && is_step)) return {moving(line.rise), quiet ? whole : line.rise};
  const double change = quiet ? whole : has_ramp ? best.rise : line.rise;
  if (const auto drift = drift_beside(readings, finished, unit, has_ramp ? likely_deviations : sure_deviations);
      drift && (*drift > 0 || change < 0))
    return {moving(*drift), *drift * change > 0 ? change : *drift};
  if (readings.size() >= 2 * floor_count) {
    const std::vector<Reading> floors = floors_of(readings, floor_count);
    const Readings late = Readings(floors).last(floor_count / 2);
    if (!has_ramp && end_to_end(floors) > 0 && climbs(floors, unit, sure_deviations))
      return {
          end_to_end(late) > last_quarter_share * end_to_end(floors) ? TrendVerdict::growing : TrendVerdict::stepped,
          end_to_end(floors)};
  }
  if (!has_ramp) return {TrendVerdict::steady, change};
  return {TrendVerdict::stepped, change, change > 0 && best.to + 2 >= readings.size()};
}

}  // namespace

Judgement judge_trend(Readings readings, double unit) {
  const auto [least, most] = std::ranges::minmax(readings, {}, &Reading::value);
  if (net_value(most.value, least.value) <= sure_deviations * sure_deviations * unit)
    return {TrendVerdict::steady, end_to_end(readings)};
  return judge_slices(in_slices(readings, std::min(3 * readings.size(), most_slices)), unit);
}

double least_visible_leak(Readings readings, double unit) {
  const std::vector<Reading> slices = in_slices(readings, std::min(3 * readings.size(), most_slices));
  const double slope = RampFitter(slices).line().rise;
  constexpr double factor = 1.2;
  double leak = std::max(1.0, sure_deviations * sure_deviations * unit);
  for (std::vector<Reading> leaking = slices; leak < 0x1p60; leak *= factor) {
    for (std::size_t i = 0; i < slices.size(); ++i)
      leaking[i].value = slices[i].value + (leak - slope) * slices[i].time;
    if (judge_slices(leaking, unit).verdict == TrendVerdict::growing) break;
  }
  return leak;
}

double unit_for_least_change(double change) { return change / (sure_deviations * sure_deviations); }

}  // namespace jeheap::detail
