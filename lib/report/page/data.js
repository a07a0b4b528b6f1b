// The data that lib/report/page_data.cpp writes. A number that stands for a text is an index into `names`.
'use strict';

/**
 * @typedef {[number, number | null, number | null]} Estimate  A value and its 95% interval.
 * @typedef {{text: string, topic?: string}} Warning  Those with one topic differ only in their amounts.
 * @typedef {{shape: string, shares: number[]}} Ages  The shares are by tenth of the time, oldest first.
 * @typedef {{name: string, meaning: string, bytes: number}} MemoryPart
 * @typedef {{warnings: Warning[], ages: [number, Ages][], agesMeaning?: string, memory?: MemoryPart[]}} Remarks
 *   What `top` says beyond the sums of samples.
 */

/**
 * @typedef {{name: number, self: Estimate, cumulative?: Estimate, before?: number, after?: number, verdict?: string,
 *            cumulativeVerdict?: string, source?: number, paths?: number[]}} Row  In a difference, `self` is the change.
 * @typedef {[number, number, number, number, number | null, number | null, number?, number?]} PackedNode
 *   Parent, name, width, the width of the paths that end here, the interval, and in a difference the change and the
 *   verdict. Parents come first, and siblings are widest first.
 * @typedef {{total: Estimate, before?: number, after?: number, verdict?: string, advice?: string, rows: Row[],
 *            rowsLeftOut: number, down: PackedNode[], up: PackedNode[], edges: [number, number, number][],
 *            edgesLeftOut: number, remarks: Remarks, facts: string[]}} View
 *   The figures for one selection. It is a difference if it has `before`. An edge is a caller, a callee and a value.
 * @typedef {{program: number, process: string, time: string}} Place  The time is `latest`, `mean` or a dump's `at`.
 * @typedef {View & Place & {metric: string, label: number | null}} StoredView
 *   A label's number counts through the values of all menus.
 */

/**
 * @typedef {{at: number, totals: (number | null)[], file?: string, memory?: number[], sampling?: number,
 *            samples?: string}} Dump
 *   `at` is in seconds since `start`, or if there is none, the dump's number. The totals are by metric, and `memory`
 *   has the five parts of RSS. It lacks its samples if the page had no room for them.
 * @typedef {{id: string, title: string, program: number, ended: boolean, dumps: Dump[], dumpsLeftOut: number,
 *            remarks?: Remarks}} Process  The remarks are on the live heap in its last dump.
 * @typedef {{name: string, processesLeftOut: number}} Program
 * @typedef {{interval: number, divisor: number, families: [string, number][]}} Sampling  As `Side` in lib/model/data.hpp.
 * @typedef {{key: string, values: string[], leftOut: number, warning?: string}} LabelMenu
 */

/**
 * @typedef {{name: number, values: number[], change: number, rate: number, verdict: string, rose: boolean,
 *            source?: number, paths?: number[]}} TrendRow
 * @typedef {{process: number, verdict: string, grew: boolean, shortLived: boolean, growth: number, perHour: boolean,
 *            lines: string[], moments: number[], memory: TrendRow[], rowsLeftOut: number, risesLeftOut: number}} Judged
 *   What the trend found for one process. Its rows have a value for each moment, and a rate per hour or per dump.
 * @typedef {{metric: string, label: number | null, verdict: string, lines: string[], warnings: Warning[],
 *            processes: Judged[], rows: (TrendRow & {process: number})[], rowsBeyondLimit: number,
 *            hasReset: boolean}} Timeline
 * @typedef {{name: string, bytes: number, objects: number, kind?: string, change?: number, lines: string[],
 *            parts: Holder[]}} Holder
 */

/**
 * @typedef {object} PageData
 * @property {string} title
 * @property {string[]} notes What the whole page is filtered by, and the sides of a diff.
 * @property {boolean} isDiff
 * @property {boolean} hasHistory Whether programs, processes and times can be chosen.
 * @property {boolean} coversLiveHeap Whether the page has all of the heap, and so can be set beside RSS.
 * @property {string} metric
 * @property {string[]} metrics
 * @property {LabelMenu[]} labels
 * @property {number} labelKeysLeftOut
 * @property {Place} opening
 * @property {boolean} [opensOnPeak]
 * @property {number | null} start In seconds since 1970.
 * @property {Program[]} programs
 * @property {Process[]} processes Those that grew come first.
 * @property {Dump} [whole] The samples of a page that has no history.
 * @property {Sampling[]} samplings
 * @property {{frames: string, origins: string, values: string, labelSets: string} | null} samples
 * @property {StoredView[]} views
 * @property {Timeline[]} timelines The first is the verdict on all that the page has.
 * @property {Warning[]} warnings
 * @property {string[]} names
 * @property {[number, string][]} shortNames For names with template or call arguments, the same without them.
 */

/** @type {PageData} */
const report = JSON.parse(document.getElementById('data')?.textContent ?? '');

/**
 * What lib/inspect/inspection_page.cpp adds.
 * @type {{lines: string[], tree: Holder[], leftOut: number, warnings: Warning[]} | null}
 */
const inspection = JSON.parse(document.getElementById('inspection')?.textContent || 'null');
