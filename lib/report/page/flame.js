// The flame graph. Only frames wide enough to see become elements.

/**
 * @typedef {{id: number, name: number, width: number, ending: number, estimate: Estimate, verdict: string,
 *            depth: number, parent: FlameNode | null, children: FlameNode[]}} FlameNode
 */

const frameHeight = 22;
const verdictNames = ['grew', 'shrank', 'unsure', 'noise'];

/** @type {Map<PackedNode[], FlameNode[]>} */
const trees = new Map();
/** @type {Map<FlameNode, HTMLElement>} */
const shownFrames = new Map();
/** @type {FlameNode | null} */
let cursor = null;

/** @returns {FlameNode[]} */
function currentTree() {
  const packed = state.view === 'up' ? currentView().up : currentView().down;
  const nodes = trees.get(packed) ?? [];
  if (nodes.length > 0) return nodes;
  for (const [parentId, name, width, ending, low, high, change, verdict] of packed) {
    const parent = nodes[parentId] ?? null;
    /** @type {FlameNode} */
    const node = {
      id: nodes.length, name, width, ending, estimate: [change ?? width, low, high], verdict: verdictNames[verdict ?? -1] ?? '',
      depth: parent ? parent.depth + 1 : 0, parent, children: [],
    };
    parent?.children.push(node);
    nodes.push(node);
  }
  trees.set(packed, nodes);
  return nodes;
}

/**
 * @param {FlameNode} node
 * @returns {string}
 */
function frameName(node) {
  return node.parent ? report.names[node.name] : 'all';
}

/**
 * @param {FlameNode} node
 * @returns {void}
 */
function describeFrame(node) {
  const share = report.isDiff ? '' : `${percent(node.width, currentTree()[0].width)}, `;
  byId('status').replaceChildren(
      node.verdict ? badge(node.verdict) : '', element('b', '', ` ${amount(node.estimate[0], report.isDiff)} `),
      element('span', 'muted', `(${share}${intervalPhrase(node.estimate)}) `), element('span', 'code', frameName(node)));
}

/**
 * @param {FlameNode} node
 * @returns {void}
 */
function zoomTo(node) {
  cursor = node;
  update({zoom: String(node.id), select: node.parent ? frameName(node) : state.select});
}

/**
 * @param {string} classes
 * @param {number} depth
 * @param {number} left
 * @param {number} width Both as shares of the graph's width.
 * @returns {HTMLElement}
 */
function frameBox(classes, depth, left, width) {
  const box = element('div', `frame ${classes}`);
  box.style.cssText = `top:${depth * frameHeight}px;left:${100 * left}%;width:${100 * width}%`;
  return box;
}

/**
 * @param {FlameNode} node
 * @param {number} left
 * @param {number} width
 * @param {number} pixels
 * @returns {HTMLElement}
 */
function frameFor(node, left, width, pixels) {
  const name = frameName(node);
  const box = frameBox(node.verdict || 'warm', node.depth, left, width);
  // The hue only parts neighbours. It stays the same for a name, wherever that appears.
  const hash = [...name.slice(-40)].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 9973, 0);
  box.style.setProperty('--hue', String(42 + hash % 44));
  // Where there is no room for all of a name, its scope says least.
  if (width * pixels > 28) box.textContent = name.length * 7.3 < width * pixels - 6 ? name : name.replace(/^.*::(?=.)/, '');
  box.classList.toggle('match', matchesSearch(node.name));
  box.classList.toggle('picked', name === state.select);
  box.onclick = () => zoomTo(node);
  box.onmouseenter = () => describeFrame(node);
  shownFrames.set(node, box);
  return box;
}

/**
 * @param {FlameNode[]} nodes
 * @returns {void}
 */
function describeTree(nodes) {
  let matched = 0;
  /** @type {boolean[]} */
  const underMatch = [];
  for (const node of nodes) {
    const inherited = node.parent !== null && underMatch[node.parent.id];
    underMatch.push(inherited || matchesSearch(node.name));
    if (!inherited && underMatch[node.id]) matched += node.width;
  }
  const whole = nodes[0].width;
  const cutShort = whole - nodes.reduce((sum, node) => sum + node.ending, 0);
  const pruned = cutShort > whole / 2000;
  byId('matches').textContent = state.search === '' ? '' : `${pruned ? 'At least ' : ''}${percent(matched, whole)} matches`;
  byId('pruned').textContent = !pruned ? '' :
      `Pruned to the ${(nodes.length - 1).toLocaleString('en')} largest frames: paths that hold ${percent(cutShort, whole)} ` +
          'end early, in a striped bar. Every figure shown is whole.';
}

/** @returns {void} */
function drawFlame() {
  const nodes = currentTree();
  const zoomed = nodes[Number(state.zoom)] ?? nodes[0];
  const flame = byId('flame');
  const pixels = flame.clientWidth;
  const canvas = element('div', state.search === '' ? '' : 'searching');
  shownFrames.clear();
  for (let above = zoomed.parent; above; above = above.parent) {
    canvas.appendChild(frameFor(above, 0, 1, pixels)).classList.add('outer');
  }
  let deepest = zoomed.depth;
  /** @type {[FlameNode, number][]} */
  const pending = zoomed.width > 0 ? [[zoomed, 0]] : [];
  for (const [node, left] of pending) {
    const width = node.width / zoomed.width;
    canvas.append(frameFor(node, left, width, pixels));
    let next = left;
    for (const child of node.children) {
      if (child.width / zoomed.width * pixels < 2.5) break;  // they come largest first
      pending.push([child, next]);
      next += child.width / zoomed.width;
    }
    const rest = width - node.ending / zoomed.width - (next - left);
    if (rest * pixels >= 2) canvas.append(frameBox('rest', node.depth + 1, next, rest));
    deepest = Math.max(deepest, node.depth + (rest * pixels >= 2 ? 1 : 0));
  }
  canvas.style.height = `${(deepest + 1) * frameHeight}px`;
  flame.replaceChildren(canvas);
  moveCursor(cursor && shownFrames.has(cursor) ? cursor : zoomed);
  describeTree(nodes);
}

/**
 * @param {FlameNode} node
 * @returns {void}
 */
function moveCursor(node) {
  if (cursor) shownFrames.get(cursor)?.classList.remove('cursor');
  cursor = node;
  shownFrames.get(node)?.classList.add('cursor');
  describeFrame(node);
}

/**
 * @param {KeyboardEvent} event
 * @returns {void}
 */
function onFlameKey(event) {
  const from = cursor;
  if (!from || event.altKey || event.ctrlKey || event.metaKey) return;
  const level = [...shownFrames.keys()].filter((node) => node.depth === from.depth);
  /** @type {Record<string, FlameNode | null | undefined>} */
  const moves = {
    ArrowUp: from.parent,
    ArrowDown: from.children.find((child) => shownFrames.has(child)),
    ArrowLeft: level[level.indexOf(from) - 1],
    ArrowRight: level[level.indexOf(from) + 1],
  };
  if (event.key === 'Enter' || event.key === ' ') {
    zoomTo(from);
  } else if (event.key === 'Escape') {
    update({zoom: '0'});
  } else if (event.key in moves) {
    moveCursor(moves[event.key] ?? from);
    shownFrames.get(moves[event.key] ?? from)?.scrollIntoView({block: 'nearest'});
  } else {
    return;
  }
  event.preventDefault();
}
