// What `trend` found: each process's verdict, and the functions and parts of memory that moved.

/**
 * By time, and from zero, so that noise around a level looks level.
 * @param {number[]} moments
 * @param {number[]} values
 * @returns {SVGElement}
 */
function sparkline(moments, values) {
  const [width, height] = [90, 16];
  const span = lastOf(moments) - moments[0] || 1;
  const least = -largest(values.map((value) => -value));
  const range = largest(values) - least || 1;
  const points = values.map((value, i) => `${width * (moments[i] - moments[0]) / span},${height * (1 - (value - least) / range)}`);
  return shape('svg', {width, height, 'class': 'spark', 'aria-hidden': 'true'}, shape('polyline', {points: points.join(' ')}));
}

/**
 * A table of the first items, with the others behind a line that opens.
 * @template T
 * @param {string} id
 * @param {T[]} items
 * @param {number} shown
 * @param {(rest: T[]) => string} describeRest
 * @param {(items: T[]) => HTMLElement} tableOf
 * @returns {Content[]}
 */
function foldedTable(id, items, shown, describeRest, tableOf) {
  const rest = items.slice(shown);
  return [shown > 0 && items.length > 0 ? tableOf(items.slice(0, shown)) : '', rest.length > 0 ? fold(id, describeRest(rest), () => [tableOf(rest)]) : ''];
}

/**
 * @param {string} first The first column's title.
 * @param {string[]} figures The titles of the two columns of figures.
 * @param {HTMLElement[]} rows
 * @returns {HTMLElement}
 */
function seriesTable(first, figures, rows) {
  const heading = element(
      'tr', '', element('th', '', first), element('th', 'optional', 'Series'), element('th', 'number', figures[0]),
      element('th', 'number optional', figures[1]), element('th', '', 'Verdict'));
  return element('table', 'series', element('thead', '', heading), element('tbody', '', ...rows));
}

/**
 * @param {Content[]} name
 * @param {Content} curve
 * @param {string[]} figures
 * @param {string | undefined} verdict
 * @returns {HTMLElement}
 */
function seriesRow(name, curve, figures, verdict) {
  return element(
      'tr', verdict ?? '', element('td', 'wide', ...name), element('td', 'optional', curve), element('td', 'number', figures[0]),
      element('td', 'number optional', figures[1]), element('td', '', badge(verdict)));
}

/**
 * @param {Map<Process, Judged>} judged
 * @param {Process} process
 * @returns {HTMLElement}
 */
function processRow(judged, process) {
  const found = judged.get(process);
  const totals = totalsOf(process, chosen);
  const last = totals.get(lastOf(process.dumps));
  const name = element(report.hasHistory ? 'button' : 'span', 'name', process.title);
  name.id = `process-${process.id}`;
  name.onclick = () => update(choiceOf(process));
  const remarks = [found?.shortLived ? 'short-lived' : process.ended ? 'ended' : '', process.dumps.length === 1 ? 'one dump' : ''];
  const row = seriesRow(
      [name, pathLine(remarks.filter(Boolean).join(', '))], totals.size > 1 ? sparkline([...totals.keys()].map((dump) => dump.at), [...totals.values()]) : '',
      [found?.grew ? amount(found.growth, true) : '', last === undefined ? '' : amount(last)], found?.verdict);
  row.classList.toggle('picked', process === chosen.process);
  return row;
}

/**
 * @param {Map<Process, Judged>} judged In order of concern.
 * @returns {Content[]}
 */
function processList(judged) {
  const leftOut = sumOf(report.programs.map((program) => program.processesLeftOut));
  if (report.processes.length + leftOut < 2) return [];
  /** @type {(processes: Process[]) => number} */
  const growers = (processes) => processes.filter((process) => judged.get(process)?.grew).length;
  const all = [...new Set([...judged.keys(), ...report.processes])];
  const shown = all.length <= 4 ? 4 : Math.min(growers(all) || 3, 10);
  return [
    element('h2', '', plural(all.length + leftOut, 'process', 'processes')),
    ...foldedTable(
        'more-processes', all, shown, (rest) => `${plural(rest.length, 'more process', 'more processes')}${growers(rest) > 0 ? `, of which ${growers(rest)} grew` : ''}`,
        (processes) => seriesTable('Process', ['Growth', metricNames[chosen.metric]], processes.map((process) => processRow(judged, process)))),
    footnote(leftOut > 0 ? `${plural(leftOut, 'process has', 'processes have')} no room in the page. Those that grew come first.` : ''),
  ];
}

/**
 * @param {Timeline} timeline
 * @param {Map<Process, Judged>} judged
 * @returns {Content[]}
 */
function trendList(timeline, judged) {
  const wanted = new Set(report.hasHistory ? chosen.processes : report.processes);
  const own = [...judged].filter(([process]) => wanted.has(process)).map(([, one]) => one);
  if (own.length === 0) return [];
  const byProcess = new Map(own.map((one) => [one.process, one]));
  const perHour = own[0].perHour;
  const titles = ['Change', perHour ? 'Per hour' : 'Per dump'];
  /** @type {(row: TrendRow, of: Judged, name: Content[], metric: string) => HTMLElement} */
  const line = (row, of, name, metric) => seriesRow(
      name, sparkline(of.moments, row.values), [amount(row.change, true, metric), of.perHour === perHour ? amount(row.rate, true, metric) : ''], row.verdict);
  /** @type {(row: Timeline['rows'][0]) => HTMLElement} */
  const site = (row) => {
    const process = report.processes[row.process];
    // Without a history, the details could be those of another process.
    const name = report.hasHistory || report.processes.length === 1 ? nameButton(row.name, `trend${row.process}`, choiceOf(process)) :
        element('span', 'name', fittedName(row.name, 120));
    const where = [name, ...whereLines(row), pathLine(wanted.size > 1 ? `in ${process.title}` : '')];
    return line(row, byProcess.get(row.process) ?? own[0], where, chosen.metric);
  };
  const rows = timeline.rows.filter((row) => byProcess.has(row.process));
  /** @type {(some: TrendRow[]) => number} */
  const rises = (some) => some.filter((row) => row.rose).length;
  const risesLeftOut = sumOf(own.map((one) => one.risesLeftOut));
  const leftOut = sumOf(own.map((one) => one.rowsLeftOut)) + risesLeftOut + timeline.rowsBeyondLimit;
  const memory = own[0].memory.map((row) => line(row, own[0], [report.names[row.name]], 'inuse_space'));
  return [
    element('h2', '', 'What moved, from the first dump to the last'),
    element('div', 'sites', ...foldedTable(
        'more-sites', rows, Math.min(rises(rows), 25) || 3,
        (rest) => `${plural(rest.length, 'more function')}, of which ${rises(rest) || 'none'} rose`,
        (some) => seriesTable('Likeliest leak first', titles, some.map(site)))),
    footnote(leftOut > 0 ? `${plural(leftOut, 'smaller row has', 'smaller rows have')} no room in the page${risesLeftOut > 0 ? `, and ${risesLeftOut} of those rose` : ''}.` : ''),
    memory.length > 0 ? seriesTable(`Memory of ${report.processes[own[0].process].title}`, titles, memory) : '',
  ];
}

/** @returns {void} */
function drawTimeline() {
  const timeline = chosenTimeline();
  const judged = new Map(timeline?.processes.map((one) => [report.processes[one.process], one]));
  fill('processes', report.hasHistory || timeline ? processList(judged) : []);
  fill('timeline', timeline ? trendList(timeline, judged) : []);
}
