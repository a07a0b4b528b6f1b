// Wires the controls to the state, and draws.

/** @type {(id: string) => HTMLInputElement} */
const control = (id) => /** @type {HTMLInputElement} */ (byId(id));

/** @type {View | null} */
let shownView = null;
let shownKey = '';

/** @returns {void} Draws what depends on the selection alone. */
function drawSelection() {
  shownKey = chosen.key;
  shownView = findView();
  byId('graph').hidden = byId('functions').hidden = shownView === null;
  drawMenus();
  drawVerdict();
  drawSummary(shownView);
  drawWarnings(shownView);
  drawMemory(shownView);
  drawTimeline();
}

/** @returns {void} */
function draw() {
  const focused = document.activeElement?.id ?? '';
  chosen = readSubject();
  document.documentElement.dataset.theme = control('theme').value = state.theme;
  if (control('search').value !== state.search) control('search').value = state.search;
  const isNew = chosen.key !== shownKey;
  if (isNew) drawSelection();
  if (shownView) {
    drawTable(shownView);
    drawDetails(shownView);
    drawFlame(shownView);
  }
  // The chart takes the width that the rest leaves, which depends on whether there is a scroll bar.
  if (isNew) drawChart();
  if (focused !== '') document.getElementById(focused)?.focus({preventScroll: true});
}

/** @returns {void} */
function listen() {
  control('theme').onchange = () => update({theme: control('theme').value}, false);
  control('search').oninput = () => update({search: control('search').value}, false);
  byId('top-down').onclick = () => update({view: 'down', zoom: '0'});
  byId('bottom-up').onclick = () => update({view: 'up', zoom: '0'});
  byId('reset').onclick = () => update({zoom: '0'});
  byId('more').onclick = () => {
    rowsShown *= 4;
    draw();
  };
  byId('table').onkeydown = onTableKey;
  byId('flame').onkeydown = onFlameKey;
  byId('flame').onmouseleave = () => cursor && describeFrame(cursor);
  addEventListener('resize', () => {
    drawChart();
    if (shownView) drawFlame(shownView);
  });
  addEventListener('popstate', followHistory);
  addEventListener('keydown', (event) => {
    if (event.key !== '/' || event.target === byId('search')) return;
    event.preventDefault();
    byId('search').focus();
  });
}

document.title = `${report.title} heap report`;
byId('title').textContent = report.title || 'Heap report';
listen();
readState();
drawHolders();
draw();
// A link to a frame or a function opens on it.
if (state.zoom !== '0') byId('graph').scrollIntoView({block: 'nearest'});
else if (state.select !== '') byId('details').scrollIntoView({block: 'nearest'});
