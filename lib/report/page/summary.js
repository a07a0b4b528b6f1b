// The answer at the top of the page, and the account of resident memory.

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
 * @returns {void}
 */
function drawLeaders(view) {
  const rows = view.rows.filter((row) => row.self[0] !== 0).slice(0, 5);
  const bounds = rows.flatMap((row) => row.self.map((bound) => bound ?? 0));
  const lines = rows.map((row) => {
    const path = (row.path ?? []).map((name) => `← ${report.names[name]}`);
    const source = row.source?.replace(/.*\//, '') ?? '';
    const where = row.branches ? [source, ...row.branches.map((name) => report.names[name])] : [[source, ...path].join(' ')];
    const line = element(
        'div', `leader ${row.verdict ?? ''}`,
        element('div', 'clip', nameButton(row.name, 'leader'), ...where.map((text) => element('div', 'path clip', text))),
        intervalBar(row.self, Math.min(0, ...bounds), Math.max(0, ...bounds)),
        element('span', 'number', amount(row.self[0], report.isDiff)), row.verdict ? badge(row.verdict) : '');
    line.title = intervalPhrase(row.self);
    return line;
  });
  const nothing = element('p', 'muted', report.isDiff ? 'Nothing changed.' : 'There are no samples here.');
  byId('leaders').replaceChildren(
      element('h2', '', report.isDiff ? 'Largest changes' : 'Largest holders'), ...(lines.length > 0 ? lines : [nothing]),
      view.advice ? element('p', 'footnote', view.advice) : '');
}

/**
 * @param {View} view
 * @returns {void}
 */
function drawSummary(view) {
  const subject = metricNames[view.metric] + (view.thread === '' ? '' : ` of ${view.thread}`);
  const sides = view.verdict ?
      element('p', '', `${amount(view.before ?? 0)} → ${amount(view.after ?? 0)}  `, badge(view.verdict)) : '';
  byId('total').replaceChildren(
      element('h2', '', report.isDiff ? `${subject}, change` : subject),
      element('p', `figure ${view.verdict ?? ''}`, amount(view.total[0], report.isDiff)),
      element('p', 'muted', intervalPhrase(view.total)), sides,
      element('ul', 'facts', ...report.facts.map((fact) => element('li', '', fact))));
  drawLeaders(view);
}

/** @returns {void} */
function drawVerdict() {
  if (report.verdict === null) return;
  byId('verdict').hidden = false;
  byId('verdict').classList.add(report.verdict.name);
  byId('verdict').append(...report.verdict.lines.map((line) => element('p', '', line)));
}

/** @returns {void} */
function drawMemory() {
  const rss = report.memory.reduce((sum, part) => sum + part.bytes, 0);
  const parts = report.memory.map((part) => {
    const line = element('div', 'pair', element('span', '', part.name), amount(part.bytes, false, 'space'));
    line.title = part.meaning;
    line.style.setProperty('--share', percent(Math.max(0, part.bytes), rss));
    return line;
  });
  byId('memory').hidden = parts.length === 0;
  byId('memory').replaceChildren(
      element('h2', '', `Resident memory: ${amount(rss, false, 'space')}`), element('h3', '', 'Of which'), ...parts);
}
