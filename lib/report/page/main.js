// Wires the controls to the state, and draws.

/**
 * @param {string} id
 * @returns {HTMLInputElement}
 */
function control(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/** @returns {void} */
function draw() {
  const view = currentView();
  const focused = document.activeElement?.id ?? '';
  document.documentElement.dataset.theme = state.theme;
  control('metric').value = view.metric;
  control('thread').value = view.thread;
  control('theme').value = state.theme;
  if (control('search').value !== state.search) control('search').value = state.search;
  control('reset').disabled = state.zoom === '0';
  byId('top-down').setAttribute('aria-pressed', String(state.view !== 'up'));
  byId('bottom-up').setAttribute('aria-pressed', String(state.view === 'up'));
  byId('legend').replaceChildren(
      state.view === 'up' ? 'Each function is above its callers. ' : 'Callers are above their callees. ',
      ...(report.isDiff ? ['Width is the mean of before and after. ', ...verdictNames.flatMap((name) => [badge(name), ' '])] : []));
  drawSummary(view);
  drawFlame();
  drawTable(view);
  drawDetails(view);
  if (focused !== '') document.getElementById(focused)?.focus({preventScroll: true});
}

/** @returns {void} */
function addChoices() {
  const threads = [...new Set(report.views.map((view) => view.thread))];
  byId('metric').append(...[...new Set(report.views.map((view) => view.metric))].map((metric) => new Option(metricNames[metric], metric)));
  byId('thread').append(...threads.map((thread) => new Option(thread === '' ? 'All threads' : thread, thread)));
  if (report.threadsLeftOut > 0) byId('thread').appendChild(new Option(`${report.threadsLeftOut} smaller ones were pruned`)).disabled = true;
  byId('thread-choice').hidden = threads.length < 2;
}

/** @returns {void} */
function listen() {
  control('metric').onchange = () => update({metric: control('metric').value, zoom: '0'});
  control('thread').onchange = () => update({thread: control('thread').value, zoom: '0'});
  control('theme').onchange = () => update({theme: control('theme').value}, false);
  control('search').oninput = () => update({search: control('search').value}, false);
  byId('top-down').onclick = () => update({view: 'down', zoom: '0'});
  byId('bottom-up').onclick = () => update({view: 'up', zoom: '0'});
  byId('reset').onclick = () => update({zoom: '0'});
  byId('more').onclick = () => {
    rowsShown *= 4;
    draw();
  };
  byId('flame').onkeydown = onFlameKey;
  byId('flame').onmouseleave = () => cursor && describeFrame(cursor);
  addEventListener('resize', drawFlame);
  addEventListener('popstate', () => {
    readState();
    draw();
  });
  addEventListener('keydown', (event) => {
    if (event.key !== '/' || event.target === byId('search')) return;
    event.preventDefault();
    byId('search').focus();
  });
}

document.title = `${report.title} heap report`;
byId('title').textContent = report.title || 'Heap report';
byId('warnings').hidden = report.warnings.length === 0;
byId('warnings').append(...report.warnings.map((warning) => element('li', '', element('b', '', 'Warning: '), warning)));
addChoices();
listen();
readState();
drawVerdict();
drawTimeline();
drawMemory();
draw();
