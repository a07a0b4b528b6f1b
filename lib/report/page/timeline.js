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
 * From zero, so that noise around a level looks level.
 * @param {number[]} values
 * @param {number} most
 * @param {number} width
 * @param {number} height
 * @returns {string}
 */
function plot(values, most, width, height) {
  return values.map((value, i) => `${width * i / (values.length - 1)},${height * (1 - value / (most || 1))}`).join(' ');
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
  const most = largest(values);
  const points = plot(values, most, width, height);
  const grid = [0, 0.5, 1].flatMap((share) => [
    shape('line', {x2: width, y1: height * (1 - share), y2: height * (1 - share)}),
    shape('text', {'x': -8, 'y': height * (1 - share) + 4, 'text-anchor': 'end'}, amount(most * share, false, series.metric)),
  ]);
  const leaks = series.rows.filter((row) => row.verdict === 'growing').slice(0, 3);
  return shape(
      'svg', {'viewBox': `-70 -10 ${width + 74} ${height + 34}`, 'role': 'img', 'aria-label': `The total is ${series.total.verdict}`},
      shape('polygon', {points: `0,${height} ${points} ${width},${height}`}), ...grid, shape('polyline', {points}),
      ...leaks.map((row) => shape('polyline', {'points': plot(row.values, most, width, height), 'class': 'growing', 'stroke-dasharray': '5 3'},
                                  shape('title', {}, report.names[row.name]))),
      shape('text', {y: height + 18}, 'dump 1'),
      shape('text', {'x': width / 2, 'y': height + 18, 'text-anchor': 'middle'}, leaks.length > 0 ? 'solid: total; dashed: growing functions' : ''),
      shape('text', {'x': width, 'y': height + 18, 'text-anchor': 'end'}, `dump ${values.length}`));
}

/**
 * @param {Series} series
 * @param {number} index
 * @returns {HTMLElement}
 */
function trendTable(series, index) {
  const moving = series.rows.filter((row) => row.verdict !== 'steady').length;
  const lines = series.rows.slice(0, Math.max(5, Math.min(moving, 12))).map((row) => element(
      'tr', row.verdict, element('td', 'wide', nameButton(row.name, `trend${index}`)),
      element('td', 'optional', shape('svg', {'width': 90, 'height': 16, 'aria-hidden': 'true'}, shape('polyline', {points: plot(row.values, largest(row.values), 90, 16)}))),
      element('td', 'number', amount(row.perDump, true, series.metric)), element('td', '', badge(row.verdict))));
  const headings = [['', 'Likeliest leak first'], ['optional', 'Series'], ['number', 'Per dump'], ['', 'Verdict']];
  return element('table', '', element('tr', '', ...headings.map(([classes, title]) => element('th', classes, title))), ...lines);
}

/** @returns {void} */
function drawTimeline() {
  byId('timeline').hidden = report.series.length === 0;
  byId('timeline').replaceChildren(...report.series.map((series, index) => element(
      'div', 'series', element('h2', '', `${metricNames[series.metric]} of ${series.process} over time  `, badge(series.total.verdict)),
      totalChart(series), trendTable(series, index))));
}
