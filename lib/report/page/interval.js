// Intervals for the sums that the page makes. It follows lib/model/measure.cpp, which has the reasons, and
// tests/live/page_figures_test.cpp holds the two together.

/** @typedef {[number, number, number]} Measure  A value, its variance and its third moment. */

const z95 = 1.96;
const samplesThatZeroHides = 3;
const firstSampleBytes = 81920;

/**
 * @param {Measure} measure
 * @param {number} resolution What one sample of a small object weighs.
 * @returns {Estimate}
 */
function estimateOf([value, variance, third], resolution) {
  if (Number.isNaN(variance + resolution)) return [value, null, null];
  if (value <= 0) return [0, 0, samplesThatZeroHides * resolution];
  const step = variance > 0 ? third / variance : 0;
  if (step <= 0) return [value, value, value + (value === firstSampleBytes && resolution > 1 ? samplesThatZeroHides * resolution : 0)];
  const count = variance / (step * step);
  const small = Math.min(1, variance / (value * step));
  const deviation = Math.sqrt(count);
  const poissonLow = count * Math.max(0, 1 - 1 / (9 * count) - z95 / (3 * deviation)) ** 3;
  const below = (1 - small) * z95 * deviation + small * (count - poissonLow);
  const above = z95 * deviation + Math.min(2.5 * deviation, 50 * count, 0.8 + 1.4 * small);
  return [value, Math.max(0, value - below * step), value + above * step];
}

/**
 * @param {number} after
 * @param {number} before
 * @returns {number} Zero where only the rounding of the packed values tells the two apart.
 */
function netValue(after, before) {
  return Math.abs(after - before) <= 1e-11 * Math.max(after, before) ? 0 : after - before;
}

/**
 * @param {Estimate} later
 * @param {Estimate} earlier
 * @returns {Estimate}
 */
function subtract([after, afterLow, afterHigh], [before, beforeLow, beforeHigh]) {
  const value = netValue(after, before);
  if (afterLow === null || afterHigh === null || beforeLow === null || beforeHigh === null) return [value, null, null];
  return [value, value - Math.hypot(after - afterLow, beforeHigh - before), value + Math.hypot(afterHigh - after, before - beforeLow)];
}

/**
 * @param {[string, number][]} families
 * @returns {number} How many times the variance of a sum of dumps may exceed the sum of their variances.
 */
function inflationOf(families) {
  /** @type {Map<string, number>} */
  const dumps = new Map();
  for (const [family, count] of families) dumps.set(family, (dumps.get(family) ?? 0) + count);
  const counts = [...dumps.values()];
  return counts.length === 0 ? 1 : sumOf(counts.map((count) => count * count)) / sumOf(counts);
}

/**
 * @param {Sampling[]} samplings Those of the dumps to add up.
 * @param {boolean} isMean
 * @returns {Sampling} That of their sum or their mean.
 */
function combinedSampling(samplings, isMean) {
  if (samplings.length === 1 && !isMean) return samplings[0];
  const families = samplings.flatMap((one) => one.families);
  const intervals = samplings.map((one) => one.interval);
  return {
    families, divisor: isMean ? sumOf(families.map(([, count]) => count)) : 1,
    // With no dump, there is exactly nothing.
    interval: intervals.includes(0) ? 0 : Math.max(1, largest(intervals)),
  };
}

/**
 * @param {Sampling} sampling
 * @returns {Measure} What its divisor and its shared samples multiply each field of a measure by.
 */
function scalesOf(sampling) {
  const spread = inflationOf(sampling.families) / sampling.divisor;
  return [1 / sampling.divisor, spread / sampling.divisor, spread * spread / sampling.divisor];
}

/**
 * @param {Sampling} sampling
 * @param {string} metric
 * @returns {number}
 */
function resolutionOf({interval, families, divisor}, metric) {
  if (interval <= 1) return interval <= 0 ? NaN : 0;
  return (metric.endsWith('space') ? interval : interval / 8) * inflationOf(families) / divisor;
}
