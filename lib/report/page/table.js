// The sortable table of functions, and the callers and callees of the selected one.

/** @typedef {{key: string, title: string, classes: string, order?: (row: Row) => number, cell: (row: Row) => Node | string}} Column */

const rowsAtFirst = 25;
let rowsShown = rowsAtFirst;

/**
 * @param {View} view
 * @returns {Column[]}
 */
function tableColumns(view) {
  /** @type {(key: string, title: string, order: (row: Row) => number, signed?: boolean) => Column} */
  const figure = (key, title, order, signed) => ({key, title, classes: 'number', order, cell: (row) => amount(order(row), signed)});
  /** @type {Column[]} */
  const shared = [
    {key: 'name', title: 'Function', classes: 'wide', cell: (row) => nameButton(row.name, 'row')},
    figure('self', report.isDiff ? 'Change' : 'Self', (row) => row.self[0], report.isDiff),
    {key: '', title: '95% interval', classes: 'number muted optional', cell: (row) => row.self[0] === 0 ? '' : interval(row.self)},
  ];
  if (!report.isDiff) {
    return [
      ...shared, {key: '', title: 'Share', classes: 'number optional', cell: (row) => percent(row.self[0], view.total[0])},
      figure('cumulative', 'Cumulative', (row) => row.cumulative?.[0] ?? 0),
    ];
  }
  return [
    ...shared, figure('before', 'Before', (row) => row.before ?? 0), figure('after', 'After', (row) => row.after ?? 0),
    {key: 'verdict', title: 'Verdict', classes: '', order: (row) => -verdictNames.indexOf(row.verdict ?? ''), cell: (row) => badge(row.verdict ?? '')},
  ];
}

/**
 * @param {Column} column
 * @returns {HTMLElement}
 */
function tableHeading(column) {
  const heading = element('th', column.classes, column.title);
  if (column.key === '') return heading;
  const button = element('button', '', column.title);
  button.id = `sort-${column.key}`;
  button.onclick = () => update({sort: state.sort === column.key ? `-${column.key}` : column.key});
  heading.replaceChildren(button);
  if (state.sort.replace('-', '') === column.key) {
    heading.setAttribute('aria-sort', state.sort.startsWith('-') === (column.order !== undefined) ? 'ascending' : 'descending');
  }
  return heading;
}

/**
 * @param {View} view
 * @returns {void}
 */
function drawTable(view) {
  const columns = tableColumns(view);
  const rows = view.rows.filter((row) => state.search === '' || matchesSearch(row.name));
  const sorted = columns.find((column) => column.key !== '' && column.key === state.sort.replace('-', ''));
  if (sorted) {
    const order = sorted.order;
    rows.sort((a, b) => order ? order(b) - order(a) : report.names[a.name].localeCompare(report.names[b.name]));
    if (state.sort.startsWith('-')) rows.reverse();
  }
  const lines = rows.slice(0, rowsShown).map((row) => element(
      'tr', report.names[row.name] === state.select ? 'picked' : '', ...columns.map((column) => element('td', column.classes, column.cell(row)))));
  byId('table').replaceChildren(element('thead', '', element('tr', '', ...columns.map(tableHeading))), element('tbody', '', ...lines));
  byId('more').hidden = rows.length <= rowsShown;
  byId('rows-left-out').textContent = (rows.length === 0 ? 'No function to show. ' : '') +
      (view.rowsLeftOut === 0 ? '' : `${view.rowsLeftOut.toLocaleString('en')} smaller rows were pruned.`);
}

/**
 * @param {string} title
 * @param {[number, number][]} calls Names and values, largest first.
 * @returns {HTMLElement[]}
 */
function callList(title, calls) {
  const most = 10;
  const lines = calls.slice(0, most).map(([name, value]) => {
    const line = element('div', 'pair', nameButton(name, title), element('span', 'number', amount(value, report.isDiff)));
    line.style.setProperty('--share', percent(Math.abs(value), Math.abs(calls[0][1])));
    return line;
  });
  if (calls.length === 0 || calls.length > most) lines.push(element('p', 'muted', calls.length === 0 ? 'None' : `and ${calls.length - most} more`));
  return [element('h3', '', title), ...lines];
}

/**
 * @param {View} view
 * @returns {void}
 */
function drawDetails(view) {
  const name = state.select === '' ? view.rows[0]?.name ?? -1 : report.names.indexOf(state.select);
  byId('details').hidden = name < 0;
  if (name < 0) return;
  const row = view.rows.find((one) => one.name === name);
  /** @type {(label: string, estimate?: Estimate) => Node | string} */
  const figure = (label, estimate) => estimate ?
      element('p', '', `${label} `, element('b', '', amount(estimate[0], report.isDiff)), element('span', 'muted', ` (${interval(estimate)})`)) : '';
  byId('details').replaceChildren(
      element('h2', 'code', report.names[name]), element('p', 'code muted', row?.source ?? ''),
      figure(report.isDiff ? 'Change' : 'Self', row?.self), figure('Cumulative', row?.cumulative),
      ...callList('Callers', view.edges.filter((edge) => edge[1] === name).map((edge) => [edge[0], edge[2]])),
      ...callList('Callees', view.edges.filter((edge) => edge[0] === name).map((edge) => [edge[1], edge[2]])),
      view.edgesLeftOut === 0 ? '' : element('p', 'footnote', `The report's ${view.edgesLeftOut.toLocaleString('en')} smallest calls were pruned.`));
}
