// Figures, times and names as text.

/** @type {Record<string, string>} */
const metricNames = {
  inuse_space: 'Live heap',
  inuse_objects: 'Live objects',
  alloc_space: 'Bytes allocated',
  alloc_objects: 'Objects allocated',
};

// A tie goes to the even digit, as it does in the tool's text.
const [wholeFormat, tenthsFormat] = [0, 1].map((digits) => new Intl.NumberFormat('en', /** @type {Intl.NumberFormatOptions} */ (
  {minimumFractionDigits: digits, maximumFractionDigits: digits, roundingMode: 'halfEven', useGrouping: digits === 0})));

/**
 * @param {number} value
 * @param {boolean} [signed]
 * @param {string} [metric]
 * @returns {string}
 */
function amount(value, signed = false, metric = chosen.metric) {
  const sign = value < 0 ? '−' : signed && value > 0 ? '+' : '';
  let size = Math.abs(value);
  if (metric.endsWith('objects')) {
    return sign + (size < 10 && Math.abs(size - Math.round(size)) >= 0.05 ? tenthsFormat : wholeFormat).format(size);
  }
  if (size < 1023.5) return `${sign}${Math.round(size)} B`;
  const units = ['KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
  let unit = 0;
  for (size /= 1024; size >= 1023.95 && unit < units.length - 1; unit++) size /= 1024;
  return `${sign}${tenthsFormat.format(size)} ${units[unit]}`;
}

/** @type {(value: number, signed?: boolean) => string} */
const bytes = (value, signed = false) => amount(value, signed, 'inuse_space');

/** @type {(count: number, one: string, many?: string) => string} */
const plural = (count, one, many = `${one}s`) => `${wholeFormat.format(count)} ${count === 1 ? one : many}`;

/** @type {(part: number, whole: number) => string} */
const percent = (part, whole) => `${whole === 0 ? 0 : (100 * part / whole).toFixed(1)}%`;

/**
 * @param {Estimate} estimate
 * @returns {string}
 */
function interval([, low, high]) {
  if (low === null || high === null) return 'unknown';
  if (high - low < 0.5) return 'exact';
  const [from, to] = [low, high].map((bound) => amount(bound, chosen.isChange));
  return from === to ? 'all but exact' : `${from} to ${to}`;
}

/**
 * @param {Estimate} estimate
 * @returns {string}
 */
function intervalPhrase(estimate) {
  const text = interval(estimate);
  return text.endsWith('exact') ? text : `95% interval ${text}`;
}

/**
 * @param {number} at
 * @returns {string} Such as `2026-03-01 09:30:15.250`, in UTC, so that everyone who opens the page reads the same.
 */
function dateAndTime(at) {
  return new Date(Math.round(1000 * ((report.start ?? 0) + at))).toISOString().replace('T', ' ').slice(0, -1);
}

/**
 * @param {number} at
 * @returns {string}
 */
function momentName(at) {
  if (report.start === null) return `dump ${at}`;
  const span = report.processes.reduce((most, process) => Math.max(most, lastOf(process.dumps).at), 0);
  return dateAndTime(at).slice(span < 86400 ? 11 : 5, span < 600 ? 21 : 19);
}

const shortNames = new Map(report.shortNames);

/**
 * A function's name in at most about `room` characters. Its arguments go first, then its scope, and its own name last.
 * @param {number} name
 * @param {number} room
 * @returns {string}
 */
function fittedName(name, room) {
  const whole = report.names[name];
  if (whole.length <= room) return whole;
  const short = shortNames.get(name) ?? whole;
  if (short.length < room) return `${short}…`;
  // A lambda means little without what it is in, and a scope inside brackets or after `operator` is not the function's.
  const own = short.match(/[^:]+::\{lambda.*|\boperator\b.*/)?.[0] ?? short.replace(/^(?:\(anonymous namespace\)::|[^<(]*?::)+(?=.)/, '');
  // A frame cuts off what does not fit by itself, and a table wraps it.
  const most = Math.max(room, 120);
  return own.length > most ? `${own.slice(0, most)}…` : own;
}
