// The answer at the top of the page: the verdict, the total, the largest holders and the warnings.

/** @returns {void} */
function drawVerdict() {
  const [service] = report.timelines;
  if (!service) return;
  const timeline = chosenTimeline();
  // The page opens with the verdict on the whole service, even if its figures are those of one process.
  const hasMoved = chosen.program !== report.opening.program || (chosen.processes.length < processesOf(chosen.program).length && state.process !== report.opening.process);
  const alone = hasMoved ? chosen.process : null;
  const judged = alone ? timeline?.processes.find((one) => report.processes[one.process] === alone) : timeline;
  const reason = timeline ? `${alone?.title} has too few dumps for a verdict.` : 'The page has no verdict for this selection; `jeheap trend` gives one.';
  // A part that is steady must not pass for a service that is.
  const isPart = judged !== service && judged?.lines[0] !== service.lines[0];
  byId('verdict').className = `card ${judged?.verdict ?? 'unknown'}`;
  fill('verdict', [
    ...(judged?.lines ?? [reason]).map((line) => element('p', '', line)),
    isPart ? element('p', 'whole', 'For the whole service: ', badge(service.verdict), ` ${service.lines[0]}`) : '',
  ]);
}

/**
 * A bar with whiskers for its interval, on a scale from `least` to `most`.
 * @param {Estimate} estimate
 * @param {number} least
 * @param {number} most
 * @returns {HTMLElement}
 */
function intervalBar([value, low, high], least, most) {
  /** @type {(tag: string, from: number, to: number) => HTMLElement} */
  const span = (tag, from, to) => {
    const part = element(tag, '');
    part.style.left = percent(Math.min(from, to) - least, most - least);
    part.style.width = percent(Math.abs(to - from), most - least);
    return part;
  };
  const bar = element('div', 'bar', span('i', 0, value));
  if (low !== null && high !== null && high - low > (most - least) / 200) bar.append(span('b', low, high));
  return bar;
}

/**
 * @param {View} view
 * @returns {Content[]}
 */
function leaders(view) {
  const rows = view.rows.filter((row) => row.self[0] !== 0).slice(0, 5);
  const bounds = rows.flatMap((row) => row.self.map((bound) => bound ?? 0));
  const lines = rows.map((row) => {
    const line = element(
        'div', `leader ${row.verdict ?? (row.self[0] < 0 ? 'fell' : '')}`, element('div', 'clip', nameButton(row.name, 'leader'), ...whereLines(row)),
        intervalBar(row.self, Math.min(0, ...bounds), Math.max(0, ...bounds)),
        element('span', 'number', amount(row.self[0], chosen.isChange)), badge(row.verdict));
    line.title = intervalPhrase(row.self);
    return line;
  });
  const nothing = element('p', 'muted', chosen.isChange ? 'Nothing changed.' : 'There are no samples here.');
  return [
    element('h2', '', chosen.isChange ? 'Largest changes' : 'Largest holders'), ...(lines.length > 0 ? lines : [nothing]),
    footnote(view.advice ?? ''),
  ];
}

/** @returns {string[]} Whose figures these are, and of when. */
function describePlace() {
  if (!report.hasHistory) return [];
  const dumps = chosenDumps(chosen.time);
  const when = momentName(chosen.time === 'latest' ? largest(dumps.map((dump) => dump.at)) : Number(chosen.time) || 0);
  const isPeak = report.opensOnPeak && chosen.time === report.opening.time && chosen.program === report.opening.program;
  const time = chosen.from !== '' ? `from ${momentName(Number(chosen.from))} to ${when}` :
      chosen.time === 'mean' ? 'the mean of all dumps' :
      isPeak ? `at its largest (${when}), since it freed most of that before it ended` :
      chosen.time === 'latest' ? `as it last was (${when})` : `at ${when}`;
  const isOneDump = report.processes.length === 1 && report.processes[0].dumps.length === 1;
  const others = report.programs.length - 1;
  return [
    isOneDump ? describeProcesses() : `${describeProcesses()}, ${time}`,
    ...(others > 0 ? [`The menu has ${plural(others, 'other program')}.`] : []),
  ];
}

/**
 * @param {View | null} view
 * @returns {void}
 */
function drawSummary(view) {
  const heading = element('h2', '', describeMeasure() + (chosen.isChange ? ', change' : ''));
  const subject = element('ul', 'subject', ...[...describePlace(), ...report.notes].map((line) => element('li', '', line)));
  if (!view) {
    fill('total', [heading, subject]);
    fill('leaders', [element('p', '', 'The page has no room for the figures of this selection. Give `jeheap report` fewer dumps, or narrow it with a flag such as --process or --label.')]);
    return;
  }
  fill('total', [
    heading, element('p', `figure ${view.verdict ?? ''}`, amount(view.total[0], chosen.isChange)),
    element('p', 'interval muted', intervalPhrase(view.total)),
    chosen.isChange ? element('p', 'sides', `${amount(view.before ?? 0)} → ${amount(view.after ?? 0)} `, badge(view.verdict)) : '',
    subject, element('ul', 'facts', ...view.facts.map((fact) => element('li', '', fact))),
  ]);
  fill('leaders', leaders(view));
}

/**
 * @param {View | null} view
 * @returns {void}
 */
function drawWarnings(view) {
  const ofTrend = (chosenTimeline() ?? report.timelines[0])?.warnings ?? [];
  /** @type {Warning[]} */
  const all = [
    ...view?.remarks.warnings ?? [], ...chosen.labels.flatMap((i) => allLabels[i].menu.warning ?? []).map((text) => ({text})),
    ...report.warnings, ...inspection?.warnings ?? [], ...ofTrend,
  ];
  const distinct = all.filter((one, i) => i === all.findIndex((other) => other.text === one.text || (one.topic && other.topic === one.topic)));
  const lines = distinct.map((warning) => element(
      'p', 'warning', element('b', '', ofTrend.includes(warning) ? 'Warning on the verdict: ' : 'Warning: '), warning.text));
  const shown = lines.length > 4 ? 3 : 4;
  fill('warnings', [...lines.slice(0, shown), lines.length > shown ? fold('more-warnings', `${lines.length - shown} more warnings`, () => lines.slice(shown)) : '']);
}
