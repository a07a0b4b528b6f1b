// Reads the samples that lib/report/page_samples.cpp packs. An origin is all that is known of a sample but its values.

/**
 * @typedef {{callers: number[], codes: number[], ends: number[], sources: number[], labelSets: number[][],
 *            values: number[]}} SampleTables
 *   The first two are by frame, where a code is a name doubled, plus one if graphs skip the frame. The next three are
 *   by origin. `values` has a measure for each metric in each row. All count from 1.
 */

const digitValues = new Uint8Array(128);
[...'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/'].forEach((digit, i) => digitValues[digit.charCodeAt(0)] = i);

/**
 * @param {string} text
 * @returns {number[]}
 */
function unpackNumbers(text) {
  const numbers = [];
  for (let at = 0, number = 0, unit = 1; at < text.length; at++) {
    const digit = digitValues[text.charCodeAt(at)];
    number += digit % 32 * unit;
    unit *= 32;
    if (digit >= 32) continue;
    numbers.push(number);
    number = 0;
    unit = 1;
  }
  return numbers;
}

/** @type {SampleTables | null} */
let unpackedTables = null;

/** @returns {SampleTables} They are unpacked only when needed, so that the page opens sooner. */
function sampleTables() {
  if (unpackedTables) return unpackedTables;
  /** @type {SampleTables} */
  const tables = {callers: [0], codes: [0], ends: [0], sources: [0], labelSets: [[]], values: Array(3 * report.metrics.length).fill(0)};
  const frames = unpackNumbers(report.samples?.frames ?? '');
  for (let at = 0; at < frames.length; at += 2) {
    tables.callers.push(tables.callers.length - frames[at]);
    tables.codes.push(frames[at + 1]);
  }
  const labels = unpackNumbers(report.samples?.labelSets ?? '');
  /** @type {number[][]} */
  const sets = [[]];
  for (let at = 0; at < labels.length; at += labels[at] + 1) sets.push(labels.slice(at + 1, at + 1 + labels[at]));
  const origins = unpackNumbers(report.samples?.origins ?? '');
  for (let at = 0; at < origins.length; at += 3) {
    tables.ends.push(origins[at]);
    tables.sources.push(origins[at + 1]);
    tables.labelSets.push(sets[origins[at + 2]]);
  }
  const reals = unpackNumbers(report.samples?.values ?? '');
  for (let at = 0; at < reals.length; at += 2) {
    const [mantissa, power] = [reals[at], reals[at + 1]];
    tables.values.push(mantissa === 0 && power === 1 ? NaN : mantissa * 2 ** (power % 2 === 1 ? (1 - power) / 2 : power / 2));
  }
  return unpackedTables = tables;
}

/**
 * Goes through those of a process's dumps that have samples, each of which is packed as its changes from the last.
 * @param {Dump[]} dumps
 * @param {Subject} subject Only the samples with its labels count, and the values are in its metric.
 * @returns {Generator<[Dump, Map<number, number>]>} Each dump, and where each origin's measure is in `values`.
 */
function* replay(dumps, subject) {
  const {labelSets} = sampleTables();
  const metric = report.metrics.indexOf(subject.metric);
  /** @type {Map<number, number>} */
  const live = new Map();
  for (const dump of dumps) {
    if (dump.samples === undefined) continue;
    const changes = unpackNumbers(dump.samples);
    for (let at = 0, origin = 0; at < changes.length; at += 2) {
      origin += changes[at];
      const labels = labelSets[origin];
      if (changes[at + 1] === 0) live.delete(origin);
      else if (subject.labels.every((label) => labels.includes(label))) live.set(origin, 3 * (changes[at + 1] * report.metrics.length + metric));
    }
    yield [dump, live];
  }
}

/**
 * @param {Process} process
 * @param {Subject} subject
 * @returns {Map<Dump, number>} The total of each dump for which it is known.
 */
function totalsOf(process, subject) {
  const metric = report.metrics.indexOf(subject.metric);
  /** @type {Map<Dump, number>} */
  const totals = new Map();
  if (subject.labels.length === 0) {
    for (const dump of process.dumps) {
      const total = dump.totals[metric];
      if (total !== null) totals.set(dump, total);
    }
    return totals;
  }
  const {values} = sampleTables();
  for (const [dump, live] of replay(process.dumps, subject)) totals.set(dump, sumOf([...live.values()].map((at) => values[at])));
  return totals;
}
