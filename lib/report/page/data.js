// The data that lib/report/page_data.cpp writes, and the view of it that the URL holds.
'use strict';

/**
 * @typedef {[number, number | null, number | null]} Estimate  A value and its 95% interval.
 * @typedef {{name: number, self: Estimate, cumulative?: Estimate, before?: number, after?: number, verdict?: string,
 *            source?: string, path?: number[], branches?: number[]}} Row  In a diff, `self` is the change.
 * @typedef {[number, number, number, number, number | null, number | null, number?, number?]} PackedNode
 *   Parent, name, width, the width of the paths that end here, the interval, and in a diff the change and the verdict.
 * @typedef {{metric: string, thread: string, total: Estimate, before?: number, after?: number, verdict?: string,
 *            advice?: string, rows: Row[], rowsLeftOut: number, down: PackedNode[], up: PackedNode[],
 *            edges: [number, number, number][], edgesLeftOut: number}} View  An edge is a caller, a callee and a value.
 * @typedef {{name: number, values: number[], change: number, rate: number, verdict: string, paths: number[]}} TrendRow
 *   The rate is per hour, or per dump if the series has no times.
 * @typedef {{process: string, verdict: string, metric: string, seconds: number[], total: TrendRow, rows: TrendRow[],
 *            memory: TrendRow[]}} Series  `memory` has RSS, and then the parts of it that moved.
 * @typedef {{title: string, facts: string[], isDiff: boolean, metric: string, warnings: string[], names: string[],
 *            views: View[], threadsLeftOut: number, series: Series[], verdict: {name: string, lines: string[]} | null,
 *            memory: {name: string, meaning: string, bytes: number}[]}} PageData
 */

/** @type {PageData} */
const report = JSON.parse(document.getElementById('data')?.textContent ?? '');

const defaults = {metric: report.metric, thread: '', view: 'down', zoom: '0', search: '', select: '', sort: '', theme: ''};
const state = {...defaults};
const stateKeys = /** @type {(keyof typeof defaults)[]} */ (Object.keys(defaults));

/** @returns {void} */
function readState() {
  const stored = new URLSearchParams(location.hash.slice(1));
  for (const key of stateKeys) state[key] = stored.get(key) ?? defaults[key];
}

/**
 * @param {Partial<typeof defaults>} changes
 * @param {boolean} [remember] Whether the browser's Back button should undo it.
 * @returns {void}
 */
function update(changes, remember = true) {
  Object.assign(state, changes);
  const stored = new URLSearchParams(stateKeys.filter((key) => state[key] !== defaults[key]).map((key) => [key, state[key]]));
  try {
    history[remember ? 'pushState' : 'replaceState'](null, '', `#${stored}`);
  } catch {
    // A sandboxed preview, as in a ticket system, has no history. The page still works.
  }
  draw();
}

/** @returns {View} */
function currentView() {
  return report.views.find((view) => view.metric === state.metric && view.thread === state.thread) ?? report.views[0];
}

/**
 * @param {number} name
 * @returns {boolean}
 */
function matchesSearch(name) {
  return state.search !== '' && report.names[name].toLowerCase().includes(state.search.toLowerCase());
}
