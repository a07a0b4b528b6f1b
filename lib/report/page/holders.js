// What `inspect` found: each holder opens to its members, and each member to what it leads to.

/**
 * @param {Holder} holder
 * @param {string} id
 * @param {number} most The bytes that fill the bar.
 * @returns {HTMLElement}
 */
function holderBranch(holder, id, most) {
  const change = holder.change === undefined ? '' : ` (${bytes(holder.change, true)})`;
  const label = element(
      'span', '', element('span', 'code', holder.name), ' ', holder.kind ? element('span', `kind ${holder.kind}`, holder.kind) : '',
      element('span', 'muted count', ` ${plural(holder.objects, 'object')}`));
  const line = shareLine(label, bytes(holder.bytes) + change, holder.bytes, most);
  if (holder.lines.length + holder.parts.length === 0) return element('div', 'leaf', line);
  return fold(id, line, () => [
    ...holder.lines.map((text) => element('p', 'code muted', text)),
    ...holder.parts.map((part, i) => holderBranch(part, `${id}-${i}`, most)),
  ]);
}

/** @returns {void} */
function drawHolders() {
  if (!inspection) return;
  // The rest of the page shows holders and types where a profile has functions, and none of it is sampled.
  byId('table-heading').textContent = 'Holders and types';
  byId('search').setAttribute('placeholder', 'Search names  ( / )');
  byId('sampling-note').hidden = true;
  const {lines, tree, leftOut} = inspection;
  const most = largest(tree.map((holder) => holder.bytes));
  /** @type {(from: number, to?: number) => HTMLElement[]} */
  const branches = (from, to) => tree.slice(from, to).map((holder, i) => holderBranch(holder, `holder-${from + i}`, most));
  const shown = 12;
  fill('holders', [
    element('p', 'lead', lines[0]), ...lines.slice(1, -1).map((line) => element('p', '', line)),
    element('div', 'tree', ...branches(0, shown)),
    tree.length > shown ? fold('more-holders', plural(tree.length - shown, 'more holder'), () => [element('div', 'tree', ...branches(shown))]) : '',
    footnote(lastOf(lines) + (leftOut > 0 ? ` ${plural(leftOut, 'smaller holder has', 'smaller holders have')} no room in the page.` : '')),
  ]);
}
