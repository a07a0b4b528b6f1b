// The one selection that every section draws, and the view of it.

/**
 * @typedef {object} Subject
 * @property {number} program
 * @property {Process | null} process The one that is chosen, or the program's only one.
 * @property {Process[]} processes All that count.
 * @property {string} time `latest`, `mean`, a moment, or empty in a page with no history.
 * @property {string} from The earlier moment of a difference, or empty.
 * @property {string} metric
 * @property {number[]} labels
 * @property {boolean} isChange
 * @property {string} key Equal for equal subjects.
 */

const allLabels = report.labels.flatMap((menu) => menu.values.map((value) => ({menu, value})));

/** @type {(program: number) => Process[]} */
const processesOf = (program) => report.processes.filter((process) => process.program === program);

/** @returns {Subject} What the state asks for, less anything that the page does not have. */
function readSubject() {
  const metric = report.metrics.includes(state.metric) ? state.metric : report.metric;
  const labels = allLabels.flatMap(({menu, value}, i) => state[labelField(menu)] === labelChoice(value) ? [i] : []);
  const program = report.hasHistory && Object.hasOwn(report.programs, state.program) ? Number(state.program) || 0 : report.opening.program;
  const own = processesOf(program);
  const isAlone = own.length === 1 && report.programs[program].processesLeftOut === 0;
  const process = !report.hasHistory ? null : isAlone ? own[0] : own.find((one) => one.id === state.process) ?? null;
  /** @type {(text: string) => boolean} */
  const isMoment = (text) => report.hasHistory && text !== '' && Number.isFinite(Number(text));
  const time = !report.hasHistory ? '' : state.time === 'mean' || isMoment(state.time) ? state.time : 'latest';
  const from = isMoment(state.from) && (time === 'latest' || Number(state.from) < Number(time)) ? state.from : '';
  return {
    program, process, processes: process ? [process] : own, time, from, metric, labels, isChange: report.isDiff || from !== '',
    key: [program, process?.id, time, from, metric, ...labels].join(' '),
  };
}

/**
 * @param {string} value
 * @returns {string} The label's value as the state holds it, where an empty text means any.
 */
function labelChoice(value) {
  return value === '' ? '(empty)' : value;
}

let chosen = readSubject();

/**
 * @param {Process} process
 * @returns {Record<string, string>} The change of state that selects it alone, as it last was.
 */
function choiceOf(process) {
  if (!report.hasHistory || chosen.process === process) return {};
  return {program: String(process.program), process: process.id, time: 'latest', from: '', zoom: '0'};
}

/**
 * @param {Process} process
 * @param {string} time
 * @returns {Dump[]} Those that stand for it then. At a moment that is its latest so far, unless it had ended.
 */
function dumpsAt(process, time) {
  if (time === 'mean') return process.dumps;
  const last = lastOf(process.dumps);
  if (time === 'latest') return process.ended && process !== chosen.process ? [] : [last];
  const at = Number(time);
  if (at >= last.at) return process.ended && at > last.at ? [] : [last];
  let [low, high] = [0, process.dumps.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (process.dumps[middle].at <= at) low = middle + 1;
    else high = middle;
  }
  return low === 0 ? [] : [process.dumps[low - 1]];
}

/** @type {(time: string) => Dump[]} */
const chosenDumps = (time) => chosen.processes.flatMap((process) => dumpsAt(process, time));

/**
 * Workers dump at about the same times, so each round of their dumps is one moment, at its end.
 * @returns {number[]}
 */
function chosenMoments() {
  const dumps = chosen.processes.flatMap((process) => process.dumps.map((dump) => ({process, dump})));
  dumps.sort((a, b) => a.dump.at - b.dump.at);
  /** @type {Set<number>} */
  const moments = new Set();
  const inRound = new Set();
  dumps.forEach(({process, dump}, i) => {
    inRound.add(process);
    const next = dumps[i + 1];
    const ends = process.ended && dump === lastOf(process.dumps);
    if (ends) moments.add(dump.at);
    if (next && (next.dump.at === dump.at || !inRound.has(next.process))) return;
    moments.add(dump.at);
    inRound.clear();
  });
  return [...moments];
}

/** @returns {number[]} The moments at which the page has every dump's samples, or if those are too few, all. */
function selectableMoments() {
  const all = chosenMoments();
  const whole = all.filter((at) => chosenDumps(String(at)).every((dump) => dump.samples !== undefined));
  return whole.length >= Math.min(all.length, 3) ? whole : all;
}

/**
 * @param {string} time
 * @returns {{side: Side, earlier: number} | null} The dumps to add up, and how many of them stand in for later ones.
 */
function sideAt(time) {
  if (!report.hasHistory) return report.whole ? {side: [{chain: [report.whole], dumps: [report.whole]}], earlier: 0} : null;
  // A sum of only some of the processes or dumps would pass for all of them.
  if (!chosen.process && report.programs[chosen.program].processesLeftOut > 0) return null;
  /** @type {Side} */
  const side = [];
  let earlier = 0;
  for (const process of chosen.processes) {
    const dumps = dumpsAt(process, time);
    const lacking = dumps.some((dump) => dump.samples === undefined);
    if (time === 'mean' && (lacking || process.dumpsLeftOut > 0)) return null;
    if (lacking) {
      const before = process.dumps.filter((dump) => dump.samples !== undefined && dump.at < dumps[0].at);
      if (before.length === 0) return null;
      dumps[0] = lastOf(before);
      earlier++;
    }
    if (dumps.length > 0) side.push({chain: process.dumps, dumps});
  }
  return {side, earlier};
}

/**
 * @param {Side} side
 * @returns {string}
 */
function describeSide(side) {
  const dumps = side.flatMap((one) => one.dumps);
  if (dumps.length <= 1) return dumps.length === 0 ? 'no dump' : dumps[0].file ?? '1 dump';
  return `the ${chosen.time === 'mean' ? 'mean' : 'sum'} of ${plural(dumps.length, 'dump')}`;
}

/** @returns {StoredView[]} Those of the chosen program and metric. */
function relatedViews() {
  return report.views.filter((view) => view.program === chosen.program && view.metric === chosen.metric);
}

/** @returns {Remarks} For a summed view. Most hold only for the dump or the sum that they were made of. */
function summedRemarks() {
  const own = chosen.process?.remarks;
  const isOfLast = chosen.process && !chosen.isChange && chosen.time !== 'mean' && chosenDumps(chosen.time)[0] === lastOf(chosen.process.dumps);
  if (own && isOfLast && chosen.metric === 'inuse_space' && chosen.labels.length === 0) return own;
  const warnings = (own ?? relatedViews()[0]?.remarks)?.warnings ?? [];
  /** @type {(warning: Warning) => Warning[]} */
  const borrowed = ({text, topic}) => topic ? [{text: `${text} (Any amount here is not that of the selection.)`, topic}] : report.hasHistory ? [] : [{text}];
  return {warnings: warnings.flatMap(borrowed), ages: []};
}

/** @returns {View | null} Null if the page has no room for the samples that it takes. */
function summedView() {
  const now = sideAt(chosen.time);
  const base = chosen.from === '' ? undefined : sideAt(chosen.from);
  if (now === null || base === null) return null;
  const [sums, sampling] = sumView(chosen, now.side, base?.side ?? null);
  const facts = !report.hasHistory ? [...relatedViews()[0].facts] :
      base ? [`before: ${describeSide(base.side)}`, `after: ${describeSide(now.side)}`] : [describeSide(now.side)];
  const remarks = summedRemarks();
  if (report.hasHistory && sampling.interval > 1) facts.push(`one sample per ${bytes(sampling.interval).replace('.0 ', ' ')}`);
  const warnings = [...remarks.warnings];
  if (chosen.time !== 'mean' && now.side.length > 1 && inflationOf(sampling.families) > 1) {
    warnings.push({text: 'some of these processes are forks of one another, so what they inherited counts in each.'});
  }
  if (base && report.timelines[0]?.hasReset) {
    warnings.unshift({text: 'the profiler was reset during this series. Across the reset, a fall may be false and a rise too small.'});
  }
  const earlier = now.earlier + (base?.earlier ?? 0);
  if (earlier > 0) warnings.unshift({text: `the page has no room for the samples of ${plural(earlier, 'chosen dump')}, and uses the last before each that it has.`});
  const advice = base && 'These changes have no verdicts: one whose interval takes in zero may be noise. `jeheap diff` judges them.';
  return {...sums, facts, advice, remarks: {...remarks, warnings}};
}

/** @returns {View | null} */
function findView() {
  const process = processesOf(chosen.program).length > 1 ? chosen.process?.id ?? '' : '';
  const stored = relatedViews().find((view) => view.process === process && view.time === chosen.time && hasChosenLabels(view));
  return stored && chosen.from === '' ? stored : summedView();
}

/**
 * @param {{label: number | null}} stored
 * @returns {boolean}
 */
function hasChosenLabels(stored) {
  return chosen.labels.length <= 1 && stored.label === (chosen.labels[0] ?? null);
}

/** @returns {Timeline | undefined} */
function chosenTimeline() {
  return report.timelines.find((timeline) => timeline.metric === chosen.metric && hasChosenLabels(timeline));
}

/** @returns {string} The metric and the labels, such as `Live heap, thread io`. */
function describeMeasure() {
  return [metricNames[chosen.metric], ...chosen.labels.map((i) => `${allLabels[i].menu.key} ${labelChoice(allLabels[i].value)}`)].join(', ');
}

/** @returns {string} */
function describeProcesses() {
  const count = chosen.processes.length + report.programs[chosen.program].processesLeftOut;
  if (chosen.process || count === 1) return chosen.processes[0].title;
  if (!report.hasHistory && report.programs.length === 1) return 'all processes';
  return `${report.programs[chosen.program].name || 'an unknown program'}, all processes`;
}
