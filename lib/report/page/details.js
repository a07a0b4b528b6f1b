// The selected function: its figures, ages, callers and callees.

/**
 * @param {string} title
 * @param {[number, number][]} calls Names and values, largest first.
 * @returns {Content[]}
 */
function callList(title, calls) {
  const shown = 10;
  /** @type {(some: [number, number][]) => HTMLElement[]} */
  const lines = (some) => some.map(([name, value]) => shareLine(nameButton(name, title), amount(value, chosen.isChange), value, calls[0][1]));
  return [
    element('h3', '', title), ...lines(calls.slice(0, shown)), calls.length === 0 ? element('p', 'muted', 'None') : '',
    calls.length > shown ? fold(`more-${title}`, `and ${wholeFormat.format(calls.length - shown)} more`, () => lines(calls.slice(shown))) : '',
  ];
}

/**
 * @param {string} label
 * @param {Estimate | undefined} estimate
 * @param {string | undefined} verdict
 * @returns {Content}
 */
function figureLine(label, estimate, verdict) {
  if (!estimate) return '';
  return element('p', '', `${label} `, element('b', '', amount(estimate[0], chosen.isChange)), element('span', 'muted', ` (${interval(estimate)}) `), badge(verdict));
}

/** @type {WeakMap<View, View | null>} */
const unprunedViews = new WeakMap();

/**
 * @param {View} view
 * @returns {View} The same with every row and call, if it was pruned and the page has its samples.
 */
function unpruned(view) {
  if (view.rowsLeftOut + view.edgesLeftOut === 0) return view;
  if (!unprunedViews.has(view)) unprunedViews.set(view, summedView());
  return unprunedViews.get(view) ?? view;
}

/**
 * @param {View} view
 * @returns {void}
 */
function drawDetails(view) {
  const name = state.select === '' ? view.rows[0]?.name ?? -1 : report.names.indexOf(state.select);
  if (name < 0) return fill('details', []);
  const heading = element('h2', 'code', report.names[name]);
  const stored = view.rows.find((one) => one.name === name);
  const whole = stored ? view : unpruned(view);
  const row = stored ?? whole.rows.find((one) => one.name === name);
  if (!row && whole.rowsLeftOut === 0) return fill('details', [heading, element('p', 'muted', 'It has no samples in this selection.')]);
  const ages = view.remarks.ages.find(([one]) => one === name)?.[1];
  const pruned = [row ? '' : 'Its row was pruned.', whole.edgesLeftOut > 0 ? `The report's ${plural(whole.edgesLeftOut, 'smallest call')} were pruned.` : ''];
  fill('details', [
    heading, element('p', 'source code muted', report.names[row?.source ?? 0]),
    figureLine(chosen.isChange ? 'Change' : 'Self', row?.self, row?.verdict),
    figureLine(chosen.isChange ? 'Cumulative change' : 'Cumulative', row?.cumulative, row?.cumulativeVerdict),
    chosen.isChange && row ? element('p', 'muted', `Self went from ${amount(row.before ?? 0)} to ${amount(row.after ?? 0)}.`) : '',
    ...(row?.paths ?? []).map((path) => pathLine(report.names[path])),
    ...callList(inspection ? 'Held by' : 'Callers', whole.edges.filter((edge) => edge[1] === name).map((edge) => [edge[0], edge[2]])),
    ...callList(inspection ? 'Holds' : 'Callees', whole.edges.filter((edge) => edge[0] === name).map((edge) => [edge[1], edge[2]])),
    footnote(pruned.join(' ').trim()),
    ...(ages ? [element('h3', '', 'Ages, oldest first'), agesChart(ages), footnote(view.remarks.agesMeaning ?? '')] : []),
  ]);
}
