// Adds up samples to a view, for a selection that the page has no stored view of. It gives no verdicts.

/**
 * @typedef {{chain: Dump[], dumps: Dump[]}[]} Side  For each process, all of its dumps and those to add up.
 * @typedef {number[]} Amount  A measure now, and then one for the earlier side of a difference.
 * @typedef {{frames: number[], amount: Amount}} Path  The names that graphs draw, innermost first.
 */

/** @type {() => Amount} */
const noAmount = () => [0, 0, 0, 0, 0, 0];

/** @type {(amount: Amount) => number} */
const widthOf = (amount) => amount[0] + amount[3];

/** @type {(amount: Amount) => number} */
const netOf = (amount) => netValue(amount[0], amount[3]);

/**
 * @param {Amount} sum
 * @param {Amount} amount
 * @returns {void}
 */
function addAmount(sum, amount) {
  for (let i = 0; i < sum.length; i++) sum[i] += amount[i];
}

/**
 * @template K, V
 * @param {Map<K, V>} map
 * @param {K} key
 * @param {() => V} make
 * @returns {V}
 */
function entryOf(map, key, make) {
  let value = map.get(key);
  if (value === undefined) map.set(key, value = make());
  return value;
}

/**
 * @param {Side} side
 * @param {Subject} subject
 * @param {Map<number, Amount>} amounts By origin.
 * @param {number} column Where the side's measure goes in an amount.
 * @returns {Sampling}
 */
function addSide(side, subject, amounts, column) {
  /** @type {(dump: Dump) => Sampling} */
  const samplingOf = (dump) => report.samplings[dump.sampling ?? 0];
  const sampling = combinedSampling(side.flatMap(({dumps}) => dumps.map(samplingOf)), subject.time === 'mean');
  const wanted = scalesOf(sampling);
  const {values} = sampleTables();
  for (const {chain, dumps} of side) {
    const remaining = new Set(dumps);
    for (const [dump, live] of replay(chain, subject)) {
      if (!remaining.delete(dump)) continue;
      // A dump that is itself a merge has been scaled already.
      const scales = scalesOf(samplingOf(dump)).map((scale, i) => wanted[i] / scale);
      for (const [origin, at] of live) {
        if (values[at] === 0) continue;
        const amount = entryOf(amounts, origin, noAmount);
        for (let i = 0; i < 3; i++) amount[column + i] += values[at + i] * scales[i];
      }
      if (remaining.size === 0) break;
    }
  }
  return sampling;
}

/**
 * @param {Path[]} paths
 * @param {boolean} bottomUp
 * @param {(amount: Amount) => Estimate} estimate
 * @returns {PackedNode[]}
 */
function treeOf(paths, bottomUp, estimate) {
  const root = {parent: 0, name: 0, depth: 0, paths, amount: noAmount()};
  for (const path of paths) addAmount(root.amount, path.amount);
  // A small tree is whole. A large one keeps every frame that could be a pixel wide, and some more for zooming.
  const least = sumOf(paths.map((path) => path.frames.length)) < 50000 ? 0 : widthOf(root.amount) / 5000;
  const branches = [root];
  /** @type {PackedNode[]} */
  const nodes = [];
  for (const {parent, name, depth, paths: own, amount} of branches) {
    /** @type {Map<number, typeof root>} */
    const children = new Map();
    let ending = 0;
    for (const path of own) {
      if (depth === path.frames.length) {
        ending += widthOf(path.amount);
        continue;
      }
      const next = path.frames[bottomUp ? depth : path.frames.length - 1 - depth];
      const child = entryOf(children, next, () => ({parent: nodes.length, name: next, depth: depth + 1, paths: [], amount: noAmount()}));
      child.paths.push(path);
      addAmount(child.amount, path.amount);
    }
    const kept = [...children.values()].filter((child) => widthOf(child.amount) > least);
    for (const child of kept.sort((a, b) => widthOf(b.amount) - widthOf(a.amount))) branches.push(child);
    const [value, low, high] = estimate(amount);
    nodes.push([parent, name, widthOf(amount), ending, low, high, value]);
  }
  return nodes;
}

/**
 * @param {Path[]} paths
 * @returns {View['edges']} A call that recurs in a path counts once.
 */
function edgesOf(paths) {
  /** @type {Map<number, {caller: number, callee: number, now: number, base: number, last: Path | null}>} */
  const edges = new Map();
  const count = report.names.length;
  for (const path of paths) {
    for (let i = 1; i < path.frames.length; i++) {
      const [caller, callee] = [path.frames[i], path.frames[i - 1]];
      const edge = entryOf(edges, caller * count + callee, () => ({caller, callee, now: 0, base: 0, last: null}));
      if (edge.last === path) continue;
      edge.last = path;
      edge.now += path.amount[0];
      edge.base += path.amount[3];
    }
  }
  /** @type {View['edges']} */
  const list = [...edges.values()].map((edge) => [edge.caller, edge.callee, netValue(edge.now, edge.base)]);
  return list.sort((a, b) => Math.abs(b[2]) - Math.abs(a[2]));
}

/**
 * A row's heaviest callers in words, marked where they stop holding all of it, as in lib/report/row_text.hpp.
 * @param {Path[]} paths Those that are charged to the row.
 * @param {number} self
 * @returns {string}
 */
function heaviestPath(paths, self) {
  const [mostCallers, leastShare] = [12, 0.2];
  let text = '';
  for (let depth = 1, shown = 1; depth <= mostCallers; depth++) {
    /** @type {Map<number, number>} */
    const shares = new Map();
    for (const {frames, amount} of paths) shares.set(frames[depth] ?? 0, (shares.get(frames[depth] ?? 0) ?? 0) + netOf(amount) / self);
    const [caller, share] = [...shares].reduce((best, one) => one[1] > best[1] ? one : best, [0, 0]);
    if (caller === 0 || (depth > 1 && share < leastShare)) break;
    text += ` ← ${fittedName(caller, 80)}`;
    if (share <= shown - 0.02) text += ` (${(100 * (shown = share)).toFixed(0)}%)`;
    paths = paths.filter((path) => path.frames[depth] === caller);
  }
  return text.trim();
}

/** @typedef {{self: Amount, cumulative: Amount, paths: Path[], sources: Map<number, number>, last: number}} RowSums */

/**
 * @param {Map<number, Amount>} amounts By origin.
 * @returns {Map<number, RowSums>} By name.
 */
function sumRows(amounts) {
  const {callers, codes, ends, sources} = sampleTables();
  /** @type {Map<number, RowSums>} */
  const rows = new Map();
  /** @type {() => RowSums} */
  const newRow = () => ({self: noAmount(), cumulative: noAmount(), paths: [], sources: new Map(), last: 0});
  for (const [origin, amount] of amounts) {
    const frames = [];
    for (let frame = ends[origin]; frame !== 0; frame = callers[frame]) {
      if (codes[frame] % 2 === 0) frames.push(codes[frame] >> 1);
      const row = entryOf(rows, codes[frame] >> 1, newRow);
      if (row.last !== origin) addAmount(row.cumulative, amount);
      row.last = origin;
    }
    const charged = entryOf(rows, frames[0], newRow);
    addAmount(charged.self, amount);
    charged.paths.push({frames, amount});
    charged.sources.set(sources[origin], (charged.sources.get(sources[origin]) ?? 0) + netOf(amount));
  }
  return rows;
}

/**
 * @param {number} name
 * @param {RowSums} sums
 * @param {(amount: Amount) => Estimate} estimate
 * @returns {Row}
 */
function summedRow(name, sums, estimate) {
  const self = estimate(sums.self);
  const direction = Math.sign(self[0]) || 1;
  const [source] = [...sums.sources].reduce((best, one) => direction * one[1] > direction * best[1] ? one : best, [0, 0]);
  /** @type {number[] | undefined} */
  let paths;
  return {
    name, self, source, cumulative: estimate(sums.cumulative), before: sums.self[3], after: sums.self[0],
    // Few rows are ever asked for theirs.
    get paths() {
      return paths ??= self[0] === 0 ? [] : [report.names.push(heaviestPath(sums.paths, self[0])) - 1];
    },
  };
}

/**
 * @param {Subject} subject
 * @param {Side} now
 * @param {Side | null} base
 * @returns {[Omit<View, 'remarks' | 'facts'>, Sampling]} The view, and how its later side was sampled.
 */
function sumView(subject, now, base) {
  /** @type {Map<number, Amount>} */
  const amounts = new Map();
  const sampling = addSide(now, subject, amounts, 0);
  const resolution = resolutionOf(sampling, subject.metric);
  const baseResolution = base ? resolutionOf(addSide(base, subject, amounts, 3), subject.metric) : 0;
  /** @type {(amount: Amount) => Estimate} */
  const estimate = (amount) => {
    const later = estimateOf([amount[0], amount[1], amount[2]], resolution);
    return base ? subtract(later, estimateOf([amount[3], amount[4], amount[5]], baseResolution)) : later;
  };
  const total = noAmount();
  for (const amount of amounts.values()) addAmount(total, amount);
  const sums = sumRows(amounts);
  const paths = [...sums.values()].flatMap((row) => row.paths);
  const rows = [...sums].map(([name, row]) => summedRow(name, row, estimate));
  /** @type {(estimate?: Estimate) => number} */
  const size = (one) => Math.abs(one?.[0] ?? 0);
  rows.sort((a, b) => size(b.self) - size(a.self) || size(b.cumulative) - size(a.cumulative) || (report.names[a.name] < report.names[b.name] ? -1 : 1));
  const view = {
    total: estimate(total), ...(base ? {before: total[3], after: total[0]} : {}), rows, rowsLeftOut: 0,
    down: treeOf(paths, false, estimate), up: treeOf(paths, true, estimate), edges: edgesOf(paths), edgesLeftOut: 0,
  };
  return [view, sampling];
}
