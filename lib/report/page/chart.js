// The selection over time, with the parts of RSS stacked on the live heap. A click picks a moment, and a drag two.

/** @typedef {{at: number, levels: number[]}} ChartPoint  The total, and then the top of each further part of RSS. */

/** @returns {ChartPoint[]} */
function chartPoints() {
  const totals = new Map(chosen.processes.flatMap((process) => [...totalsOf(process, chosen)]));
  const withParts = chosen.metric === 'inuse_space' && chosen.labels.length === 0 && report.coversLiveHeap &&
      chosen.processes.every((process) => process.dumps.every((dump) => dump.memory));
  return (chosen.labels.length > 0 ? selectableMoments() : chosenMoments()).flatMap((at) => {
    const dumps = chosenDumps(String(at));
    if (dumps.some((dump) => !totals.has(dump))) return [];
    const parts = (withParts && partsOf(dumps)) || [sumOf(dumps.map((dump) => totals.get(dump) ?? 0))];
    return [{at, levels: parts.map((_, i) => sumOf(parts.slice(0, i + 1)))}];
  });
}

/**
 * @param {number} first
 * @param {number} last
 * @param {number} most How many there is room for.
 * @returns {[number, string][]} Round times, and their names.
 */
function timeTicks(first, last, most) {
  const day = 86400;
  const least = (last - first) / most;
  const round = report.start === null ? [1, 2, 5, 10, 20, 50] : [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, day / 4, day / 2, day];
  const step = round.find((one) => one >= least) ?? Math.ceil(least / lastOf(round)) * lastOf(round);
  const start = report.start ?? 0;
  /** @type {[number, string][]} */
  const ticks = [];
  for (let count = Math.ceil((start + first) / step); count * step <= start + last; count++) {
    const at = count * step - start;
    const [from, to] = step >= day ? [5, 10] : step >= day / 4 ? [5, 16] : [11, step >= 60 ? 16 : step >= 1 ? 19 : 21];
    ticks.push([at, report.start === null ? momentName(at) : dateAndTime(at).slice(from, to)]);
  }
  return ticks;
}

/**
 * @param {number} most
 * @returns {number} A round step of which at most six reach it.
 */
function valueStep(most) {
  const unit = chosen.metric.endsWith('space') ? 1024 ** Math.floor(Math.log2(Math.max(1, most / 6)) / 10) : 1;
  const power = unit * 10 ** Math.floor(Math.log10(Math.max(1, most / 6 / unit)));
  return power * ([1, 2, 5].find((factor) => 6 * factor * power >= most) ?? 10);
}

/**
 * @param {SVGElement} chart
 * @param {ChartPoint[]} points
 * @param {(at: number) => number} xOf
 * @param {number} height
 * @returns {void}
 */
function listenToChart(chart, points, xOf, height) {
  const moments = selectableMoments();
  const band = chart.appendChild(shape('rect', {'class': 'band', height}));
  /** @type {(from: number, to: number) => void} */
  const mark = (from, to) => {
    band.setAttribute('x', String(xOf(Math.min(from, to)) - 0.5));
    band.setAttribute('width', String(Math.abs(xOf(to) - xOf(from)) + 1));
  };
  const rest = () => {
    const to = chosen.time === 'latest' ? lastOf(points).at : Number(chosen.time);
    if (chosen.time === 'mean') mark(points[0].at, lastOf(points).at);
    else mark(chosen.from === '' ? to : Number(chosen.from), to);
    byId('reading').textContent = 'Click for a moment, or drag for the change between two.';
  };
  /** @type {(event: PointerEvent) => number} */
  const momentOf = (event) => {
    const x = event.clientX - chart.getBoundingClientRect().left;
    return moments.reduce((best, at) => Math.abs(xOf(at) - x) < Math.abs(xOf(best) - x) ? at : best);
  };
  /** @type {number | null} */
  let pressed = null;
  chart.onpointerdown = (event) => {
    if (event.button !== 0) return;
    pressed = momentOf(event);
    chart.setPointerCapture(event.pointerId);
  };
  chart.onpointermove = (event) => {
    const at = momentOf(event);
    if (pressed !== null) mark(pressed, at);
    const levels = points.find((point) => point.at === at)?.levels;
    const figures = levels ? `: ${amount(levels[0])}${levels.length > 1 ? `, RSS ${bytes(lastOf(levels))}` : ''}` : '';
    byId('reading').textContent = momentName(at) + figures;
  };
  chart.onpointerup = (event) => {
    if (pressed === null) return;
    const [from, to] = [pressed, momentOf(event)].sort((a, b) => a - b);
    pressed = null;
    update({from: from === to ? '' : String(from), time: to === lastOf(chosenMoments()) ? 'latest' : String(to), zoom: '0'});
  };
  chart.onpointercancel = chart.onpointerleave = () => {
    pressed = null;
    rest();
  };
  rest();
}

/**
 * @param {ChartPoint[]} points
 * @param {number} width
 * @returns {SVGElement}
 */
function chartOf(points, width) {
  const [left, height] = [66, 190];
  const [first, last] = [points[0].at, lastOf(points).at];
  const most = Math.max(1, largest(points.map((point) => largest(point.levels))));
  const step = valueStep(most);
  /** @type {(at: number) => number} */
  const xOf = (at) => left + (width - left - 4) * Math.min(1, Math.max(0, (at - first) / (last - first)));
  /** @type {(value: number) => number} */
  const yOf = (value) => height - (height - 8) * Math.max(0, value) / most;
  /** @type {(level: number) => string} */
  const curve = (level) => points.map((point) => `${xOf(point.at).toFixed(1)},${yOf(point.levels[level]).toFixed(1)}`).join(' ');
  const top = points[0].levels.length - 1;
  const label = `${describeMeasure()}, from ${amount(points[0].levels[0])} to ${amount(lastOf(points).levels[0])}`;
  const chart = shape('svg', {width, 'height': height + 22, 'role': 'img', 'aria-label': label});
  // Each part is drawn from zero, over those that are above it, so one that is below zero takes no room.
  for (let level = top; level >= 0; level--) {
    chart.append(shape('polygon', {'class': `part${level}`, 'points': `${xOf(first)},${height} ${curve(level)} ${xOf(last)},${height}`}));
  }
  for (let value = 0; value <= most; value += step) {
    chart.append(
        shape('line', {x1: left, x2: xOf(last), y1: yOf(value), y2: yOf(value)}),
        shape('text', {'x': left - 8, 'y': yOf(value) + 4, 'text-anchor': 'end'}, amount(value).replace('.0 ', ' ')));
  }
  for (const [at, name] of timeTicks(first, last, (width - left) / 90)) {
    chart.append(shape('text', {'x': xOf(at), 'y': height + 17, 'text-anchor': xOf(at) > width - 35 ? 'end' : 'middle'}, name));
  }
  chart.append(shape('polyline', {points: curve(0)}), top > 0 ? shape('polyline', {'class': 'rss', 'points': curve(top)}) : '');
  if (report.hasHistory) listenToChart(chart, points, xOf, height);
  return chart;
}

/** @returns {void} */
function drawChart() {
  const hasSeries = chosen.processes.some((process) => process.dumps.length > 1);
  byId('history').hidden = !hasSeries;
  byId('over-time').hidden = !hasSeries && byId('memory').hidden;
  if (!hasSeries) return;
  const points = chartPoints();
  const hasParts = points[0]?.levels.length > 1;
  byId('chart-heading').textContent = `${describeMeasure()}${hasParts ? ' and RSS' : ''} over time: ${describeProcesses()}`;
  const thinned = sumOf(chosen.processes.map((process) => process.dumpsLeftOut));
  const absent = chosen.process ? 0 : report.programs[chosen.program].processesLeftOut;
  const [selectable, all] = [selectableMoments().length, chosenMoments().length];
  byId('chart-notes').textContent = [
    report.start === null ? 'The dumps do not all record their times.' : `Times are UTC, from ${dateAndTime(points[0]?.at ?? 0).slice(0, 10)}.`,
    hasParts ? 'The dashed line is RSS.' : '', thinned > 0 ? `${plural(thinned, 'dump has', 'dumps have')} no room in the chart.` : '',
    report.hasHistory && selectable < all ? `The page has room for the functions at ${selectable} of the ${all} moments.` : '',
    absent > 0 ? `It lacks ${plural(absent, 'process', 'processes')}.` : '',
  ].join(' ');
  byId('reading').textContent = '';
  byId('chart').replaceChildren(points.length < 2 ? element('p', 'muted', 'The page has no room for this selection over time.') : chartOf(points, byId('chart').clientWidth));
}
