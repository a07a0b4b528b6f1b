// The flame graph. Only frames wide enough to see become elements.

/**
 * @typedef {{id: number, name: number, width: number, ending: number, estimate: Estimate, verdict: string,
 *            depth: number, parent: FlameNode | null, children: FlameNode[]}} FlameNode
 */

const frameHeight = 22;
const letterWidth = 7.3;
const verdictNames = ['grew', 'shrank', 'unsure', 'noise'];

/** @type {WeakMap<PackedNode[], FlameNode[]>} */
const trees = new WeakMap();
/** @type {FlameNode[]} */
let shownTree = [];
/** @type {FlameNode | null} */
let shownZoom = null;
/** @type {Map<FlameNode, HTMLElement>} */
const shownFrames = new Map();
/** @type {FlameNode | null} */
let cursor = null;

/**
 * @param {PackedNode[]} packed
 * @returns {FlameNode[]}
 */
function unpackTree(packed) {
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
  const share = chosen.isChange ? '' : `${percent(node.width, shownTree[0].width)}, `;
  byId('status').replaceChildren(
      badge(node.verdict), element('b', '', ` ${amount(node.estimate[0], chosen.isChange)} `),
      element('span', 'muted', `(${share}${intervalPhrase(node.estimate)}) `), element('span', 'code', node.parent ? fittedName(node.name, 120) : 'all'));
}

/**
 * @param {FlameNode} node
 * @returns {void}
 */
function zoomTo(node) {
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
  const box = frameBox(node.verdict || (!chosen.isChange ? 'warm' : node.estimate[0] < 0 ? 'unjudged fell' : 'unjudged rose'), node.depth, left, width);
  if (chosen.isChange) box.style.setProperty('--change', percent(Math.abs(node.estimate[0]), node.width));
  // The hue only parts neighbours. It stays the same for a name, wherever that appears.
  const hash = [...name.slice(-40)].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 9973, 0);
  box.style.setProperty('--hue', String(42 + hash % 44));
  if (width * pixels > 28) box.textContent = node.parent ? fittedName(node.name, Math.floor((width * pixels - 6) / letterWidth)) : name;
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
      `Pruned to the ${plural(nodes.length - 1, 'largest frame')}: paths that hold ${percent(cutShort, whole)} ` +
          'end early, in a striped bar. Every figure shown is whole.';
}

/** @returns {Content[]} */
function flameLegend() {
  const [up, down] = inspection ? ['Memory is above what holds it. ', 'Holders are above what they hold. '] :
                                  ['Each function is above its callers. ', 'Callers are above their callees. '];
  const direction = state.view === 'up' ? up : down;
  if (!chosen.isChange) return [direction];
  const colours = report.isDiff ? verdictNames.flatMap((name) => [badge(name), ' ']) : ['Orange rose and blue fell; the stronger the colour, the more of the frame. '];
  return [direction, 'Width is the mean of before and after. ', ...colours];
}

/**
 * @param {View} view
 * @returns {void}
 */
function drawFlame(view) {
  const nodes = shownTree = unpackTree(state.view === 'up' ? view.up : view.down);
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
  const isNewZoom = zoomed !== shownZoom;
  shownZoom = zoomed;
  // A few of its callers stay in sight above the frame.
  if (isNewZoom) flame.scrollTop = (zoomed.depth - 3) * frameHeight;
  moveCursor(cursor && !isNewZoom && shownFrames.has(cursor) ? cursor : zoomed);
  describeTree(nodes);
  byId('legend').replaceChildren(...flameLegend());
  byId('reset').toggleAttribute('disabled', zoomed === nodes[0]);
  byId('top-down').setAttribute('aria-pressed', String(state.view !== 'up'));
  byId('bottom-up').setAttribute('aria-pressed', String(state.view === 'up'));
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
