// The small elements that every section uses. Names only ever become text nodes.

/** @typedef {Node | string} Content */

/** @type {<T>(list: T[]) => T} */
const lastOf = (list) => list[list.length - 1];

/** @type {(values: number[]) => number} */
const sumOf = (values) => values.reduce((sum, value) => sum + value, 0);

/** @type {(values: number[]) => number} */
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @param {string} tag
 * @param {string} classes
 * @param {...Content} children
 * @returns {HTMLElement}
 */
function element(tag, classes, ...children) {
  const made = document.createElement(tag);
  if (classes !== '') made.className = classes;
  made.append(...children);
  return made;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...Content} children
 * @returns {SVGElement}
 */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/**
 * Fills a section, and hides it if there is nothing to show.
 * @param {string} id
 * @param {Content[]} children
 * @returns {void}
 */
function fill(id, children) {
  byId(id).hidden = children.every((child) => child === '');
  byId(id).replaceChildren(...children);
}

/** @type {(verdict: string | undefined) => Content} */
const badge = (verdict) => verdict ? element('span', `badge ${verdict}`, verdict) : '';

/** @type {(text: string) => Content} */
const footnote = (text) => text === '' ? '' : element('p', 'footnote', text);

/** @type {(text: string) => Content} */
const pathLine = (text) => text === '' ? '' : Object.assign(element('div', 'path', text), {title: text});

/**
 * @param {{source?: number, paths?: number[]}} row
 * @returns {Content[]} Where it was allocated: its source line, and its main callers.
 */
function whereLines(row) {
  const source = report.names[row.source ?? 0].replace(/.*\//, '');
  const paths = (row.paths ?? []).map((path) => report.names[path]);
  return (paths[0]?.startsWith('←') ? [`${source} ${paths[0]}`.trim()] : [source, ...paths]).map(pathLine);
}

/** @type {Set<string>} */
const openFolds = new Set();

/**
 * Something that opens, and stays open when the page is drawn again. It may be large, so it is made only then.
 * @param {string} id
 * @param {Content} summary
 * @param {() => Content[]} make
 * @returns {HTMLElement}
 */
function fold(id, summary, make) {
  const heading = Object.assign(element('summary', '', summary), {id});
  const details = /** @type {HTMLDetailsElement} */ (element('details', '', heading));
  const complete = () => details.childElementCount === 1 && details.append(element('div', '', ...make()));
  heading.onclick = complete;
  details.ontoggle = () => details.open ? openFolds.add(id) : openFolds.delete(id);
  details.open = openFolds.has(id);
  if (details.open) complete();
  return details;
}

/**
 * A function's name, which selects it and brings its details into view.
 * @param {number} name
 * @param {string} place It lets the focus find the button again after a redraw.
 * @param {Record<string, string>} [more] What else to select with it.
 * @returns {HTMLElement}
 */
function nameButton(name, place, more = {}) {
  // A name that must wrap does so between its scopes.
  const button = element('button', 'name', ...fittedName(name, 120).split(/(?<=::)/).flatMap((scope) => [scope, element('wbr', '')]));
  button.title = report.names[name];
  button.id = `${place}-${name}`;
  button.onclick = () => {
    update({...more, select: report.names[name]});
    byId('details').scrollIntoView({block: 'nearest'});
  };
  return button;
}

/**
 * A line with a figure, and behind it a bar for its share.
 * @param {Content} label
 * @param {string} figure
 * @param {number} part
 * @param {number} whole
 * @returns {HTMLElement}
 */
function shareLine(label, figure, part, whole) {
  const line = element('div', 'pair', label, element('span', 'number', figure));
  line.style.setProperty('--share', percent(Math.abs(part), Math.abs(whole)));
  return line;
}

/**
 * @param {Ages} ages
 * @returns {HTMLElement}
 */
function agesChart(ages) {
  const bars = ages.shares.map((share) => {
    const bar = element('i', '');
    bar.style.height = percent(share, largest(ages.shares));
    return bar;
  });
  const chart = element('span', 'ages', element('span', '', ...bars), ages.shape);
  chart.title = `Oldest tenth first: ${ages.shares.map((share) => percent(share, 1)).join(', ')}`;
  return chart;
}
