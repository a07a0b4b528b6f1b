// Each process's series of dumps: its total over time, and each function's trend.

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 * @returns {SVGElement}
 */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/**
 * By time, if the dumps record it, and from zero, so that noise around a level looks level.
 * @param {Series} series
 * @param {number[]} values
 * @param {number} most
 * @param {number} width
 * @param {number} height
 * @returns {string}
 */
function plot(series, values, most, width, height) {
  const times = series.seconds.length > 0 ? series.seconds : values.map((_, i) => i);
  const end = times[times.length - 1] || 1;
  return values.map((value, i) => `${width * times[i] / end},${height * (1 - Math.max(0, value) / (most || 1))}`).join(' ');
}

/**
 * @param {number} seconds
 * @returns {string}
 */
function duration(seconds) {
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 7200 ? `${(seconds / 60).toFixed(0)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/**
 * @param {number[]} values
 * @returns {number}
 */
function largest(values) {
  return values.reduce((most, value) => Math.max(most, value), 0);
}

/**
 * @param {Series} series
 * @returns {SVGElement}
 */
function totalChart(series) {
  const [width, height] = [430, 140];
  const values = series.total.values;
  const rss = series.memory.slice(0, 1);
  const most = largest([...values, ...rss.flatMap((row) => row.values)]);
  const points = plot(series, values, most, width, height);
  const timed = series.seconds.length > 0;
  const grid = [0, 0.5, 1].flatMap((share) => [
    shape('line', {x2: width, y1: height * (1 - share), y2: height * (1 - share)}),
    shape('text', {'x': -8, 'y': height * (1 - share) + 4, 'text-anchor': 'end'}, amount(most * share, false, series.metric)),
  ]);
  const leaks = series.rows.filter((row) => row.verdict === 'growing').slice(0, 3);
  return shape(
      'svg', {'viewBox': `-70 -10 ${width + 74} ${height + 34}`, 'role': 'img', 'aria-label': `The total is ${series.total.verdict}`},
      shape('polygon', {points: `0,${height} ${points} ${width},${height}`}), ...grid, shape('polyline', {points}),
      ...rss.map((row) => shape('polyline', {'points': plot(series, row.values, most, width, height), 'class': 'rss'})),
      ...leaks.map((row) => shape('polyline', {'points': plot(series, row.values, most, width, height), 'class': 'growing', 'stroke-dasharray': '5 3'},
                                  shape('title', {}, report.names[row.name]))),
      shape('text', {y: height + 18}, timed ? '0 s' : 'dump 1'),
      shape('text', {'x': width / 2, 'y': height + 18, 'text-anchor': 'middle'},
            ['filled: total', ...rss.map(() => 'grey: RSS'), ...leaks.slice(0, 1).map(() => 'dashed: growing functions')].join('; ')),
      shape('text', {'x': width, 'y': height + 18, 'text-anchor': 'end'}, timed ? duration(largest(series.seconds)) : `dump ${values.length}`));
}

/**
 * @param {Series} series
 * @param {number} index
 * @returns {HTMLElement}
 */
function trendTable(series, index) {
  /** @type {(row: TrendRow, name: Node | string) => HTMLElement} */
  const line = (row, name) => element(
      'tr', row.verdict, element('td', 'wide', name, ...row.paths.map((path) => element('div', 'path clip', report.names[path]))),
      element('td', 'optional', shape('svg', {'width': 90, 'height': 16, 'aria-hidden': 'true'}, shape('polyline', {points: plot(series, row.values, largest(row.values), 90, 16)}))),
      element('td', 'number', amount(row.change, true, series.metric)),
      element('td', 'number optional', amount(row.rate, true, series.metric)), element('td', '', badge(row.verdict)));
  /** @type {(title: string) => HTMLElement} */
  const heading = (title) => element(
      'tr', '', element('th', '', title), element('th', 'optional', 'Series'), element('th', 'number', 'Change'),
      element('th', 'number optional', series.seconds.length > 0 ? 'Per hour' : 'Per dump'), element('th', '', 'Verdict'));
  const moving = series.rows.filter((row) => row.verdict !== 'steady').length;
  const sites = series.rows.slice(0, Math.max(5, Math.min(moving, 12))).map((row) => line(row, nameButton(row.name, `trend${index}`)));
  const memory = series.memory.map((row) => line(row, report.names[row.name]));
  return element('table', '', heading('Likeliest leak first'), ...sites, ...(memory.length > 0 ? [heading('Memory'), ...memory] : []));
}

/** @returns {void} */
function drawTimeline() {
  byId('timeline').hidden = report.series.length === 0;
  byId('timeline').replaceChildren(...report.series.map((series, index) => element(
      'div', 'series', element('h2', '', `${metricNames[series.metric]} of ${series.process} over time  `, badge(series.verdict)),
      totalChart(series), trendTable(series, index))));
}
