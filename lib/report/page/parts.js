// Numbers as text, and the small elements that every section uses. Names only ever become text nodes.

/** @type {Record<string, string>} */
const metricNames = {
  inuse_space: 'Live heap',
  inuse_objects: 'Live objects',
  alloc_space: 'Bytes allocated',
  alloc_objects: 'Objects allocated',
};

/**
 * @param {number} value
 * @param {boolean} [signed]
 * @param {string} [metric]
 * @returns {string}
 */
function amount(value, signed = false, metric = currentView().metric) {
  const sign = value < 0 ? '−' : signed && value > 0 ? '+' : '';
  let size = Math.abs(value);
  if (metric.endsWith('objects')) return sign + size.toLocaleString('en', {maximumFractionDigits: size < 10 ? 1 : 0});
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];
  let unit = 0;
  for (; size >= 1023.95 && unit < units.length - 1; unit++) size /= 1024;
  return `${sign}${size.toFixed(unit === 0 ? 0 : 1)} ${units[unit]}`;
}

/**
 * @param {Estimate} estimate
 * @returns {string}
 */
function interval([, low, high]) {
  if (low === null || high === null) return 'unknown';
  if (high - low < 0.5) return 'exact';
  const [from, to] = [low, high].map((bound) => amount(bound, report.isDiff));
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
 * @param {number} part
 * @param {number} whole
 * @returns {string}
 */
function percent(part, whole) {
  return `${whole === 0 ? 0 : (100 * part / whole).toFixed(1)}%`;
}

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag
 * @param {string} classes
 * @param {...(Node | string)} children
 * @returns {HTMLElement}
 */
function element(tag, classes, ...children) {
  const made = document.createElement(tag);
  if (classes !== '') made.className = classes;
  made.append(...children);
  return made;
}

/**
 * @param {string} verdict
 * @returns {HTMLElement}
 */
function badge(verdict) {
  return element('span', `badge ${verdict}`, verdict);
}

/**
 * A function's name, which selects it. `place` lets the focus find it again after a redraw.
 * @param {number} name
 * @param {string} place
 * @returns {HTMLElement}
 */
function nameButton(name, place) {
  const button = element('button', 'name', report.names[name]);
  button.title = report.names[name];
  button.id = `${place}-${name}`;
  button.onclick = () => {
    update({select: report.names[name]});
    if (place !== 'row') byId('details').scrollIntoView({block: 'nearest'});
  };
  return button;
}
