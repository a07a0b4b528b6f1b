// What the reader has chosen, as the URL holds it.

/** @type {(menu: LabelMenu) => string} */
const labelField = (menu) => menu.key === 'thread' ? 'thread' : `label.${menu.key}`;

/** @type {Record<string, string>} */
const defaults = {
  program: String(report.opening.program), process: report.opening.process, from: '', time: report.opening.time,
  metric: report.metric, ...Object.fromEntries(report.labels.map((menu) => [labelField(menu), ''])),
  view: 'down', zoom: '0', search: '', select: '', sort: '', theme: '',
};
const state = {...defaults};

/** @returns {void} */
function readState() {
  const stored = new URLSearchParams(location.hash.slice(1));
  for (const key of Object.keys(defaults)) state[key] = stored.get(key) ?? defaults[key];
  // Someone who writes a link knows a pid or a program's name, and not the program's place in the menu.
  const program = report.processes.find((one) => one.id === stored.get('process'))?.program ??
      report.programs.findIndex((one) => one.name === stored.get('program'));
  if (program >= 0) state.program = String(program);
}

/**
 * @param {'pushState' | 'replaceState'} how
 * @returns {void}
 */
function writeState(how) {
  const stored = new URLSearchParams(Object.entries(state).filter(([key, value]) => value !== defaults[key]));
  try {
    history[how](null, '', `#${stored}`);
  } catch {
    // A sandboxed preview, as in a ticket system, has no history. The page still works.
  }
}

/**
 * @param {Record<string, string>} changes
 * @param {boolean} [remember] Whether the browser's Back button should undo it.
 * @returns {void}
 */
function update(changes, remember = true) {
  if (Object.entries(changes).every(([key, value]) => state[key] === value)) return;
  Object.assign(state, changes);
  writeState(remember ? 'pushState' : 'replaceState');
  draw();
}

/** @returns {void} */
function followHistory() {
  // The theme is a preference, and not a step that Back should undo.
  const theme = state.theme;
  readState();
  if (state.theme !== theme) {
    state.theme = theme;
    writeState('replaceState');
  }
  draw();
}

/**
 * @param {number} name
 * @returns {boolean}
 */
function matchesSearch(name) {
  return state.search !== '' && report.names[name].toLowerCase().includes(state.search.toLowerCase());
}
