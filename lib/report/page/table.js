// The sortable table of functions. It is one stop for the Tab key, and the arrows move within it.

/** @typedef {{key: string, title: string, classes: string, order?: (row: Row) => number, cell: (row: Row) => Content}} Column */

const rowsAtFirst = 25;
let rowsShown = rowsAtFirst;

/**
 * @param {Row} row
 * @returns {Content} A diff's cumulative change, for a screen with no room for its column.
 */
function calleesLine(row) {
  if (!report.isDiff || !row.cumulative || row.cumulative[0] === row.self[0]) return '';
  return element('div', 'path narrow', `${amount(row.cumulative[0], true)} with its callees`);
}

/**
 * @param {View} view
 * @returns {Column[]}
 */
function tableColumns(view) {
  /** @type {(key: string, title: string, classes: string, order: (row: Row) => number, signed?: boolean) => Column} */
  const figure = (key, title, classes, order, signed) => ({key, title, classes: `number ${classes}`, order, cell: (row) => amount(order(row), signed)});
  const ages = new Map(view.remarks.ages);
  /** @type {(Column | false)[]} */
  const columns = [
    {key: 'name', title: inspection ? 'Name' : 'Function', classes: 'wide', cell: (row) => element('div', '', nameButton(row.name, 'row'), calleesLine(row))},
    figure('self', chosen.isChange ? 'Change' : 'Self', '', (row) => row.self[0], chosen.isChange),
    {key: '', title: '95% interval', classes: 'number muted optional', cell: (row) => row.self[0] === 0 ? '' : interval(row.self)},
    !chosen.isChange && {key: '', title: 'Share', classes: 'number optional', cell: (row) => percent(row.self[0], view.total[0])},
    chosen.isChange && figure('before', 'Before', 'spare', (row) => row.before ?? 0),
    chosen.isChange && figure('after', 'After', 'spare', (row) => row.after ?? 0),
    {
      ...figure('cumulative', 'Cumulative', report.isDiff ? 'optional' : '', (row) => row.cumulative?.[0] ?? 0),
      cell: (row) => row.cumulative ? amount(row.cumulative[0], chosen.isChange) : '',
    },
    ages.size > 0 && {key: '', title: 'Ages', classes: 'optional', cell: (row) => {
      const own = ages.get(row.name);
      return own ? agesChart(own) : '';
    }},
    report.isDiff && {
      key: 'verdict', title: 'Verdict', classes: '', cell: (row) => badge(row.verdict),
      order: (row) => row.verdict ? verdictNames.length - verdictNames.indexOf(row.verdict) : 0,
    },
  ];
  return columns.filter((column) => column !== false);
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
  const names = tableNames();
  const stop = names.find((name) => name.title === state.select) ?? names[0];
  for (const name of names) name.tabIndex = name === stop ? 0 : -1;
  byId('more').hidden = rows.length <= rowsShown;
  byId('rows-left-out').textContent = (rows.length === 0 ? 'No function to show. ' : '') +
      (view.rowsLeftOut === 0 ? '' : `${plural(view.rowsLeftOut, 'smaller row was', 'smaller rows were')} pruned.`);
}

/** @returns {HTMLElement[]} */
function tableNames() {
  return [...byId('table').querySelectorAll('button')].filter((button) => button.classList.contains('name'));
}

/**
 * @param {KeyboardEvent} event
 * @returns {void}
 */
function onTableKey(event) {
  const names = tableNames();
  const at = names.findIndex((name) => name === event.target);
  /** @type {Record<string, number>} */
  const moves = {ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: names.length - 1};
  const next = names[moves[event.key]];
  if (at < 0 || !next) return;
  event.preventDefault();
  next.focus();
  update({select: next.title}, false);
}
