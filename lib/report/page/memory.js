// RSS and its parts, for the chosen moment or between the two.

const memoryParts = [
  {name: 'profiled', meaning: 'the live heap'},
  {name: 'unprofiled', meaning: 'live objects that the profile lacks, and sampling error'},
  {name: 'fragmentation', meaning: 'gaps in pages that are in use'},
  {name: 'held by the allocator', meaning: 'freed pages and jemalloc\'s tables'},
  {name: 'outside the allocator', meaning: 'code, stacks and other mappings, less what is not resident'},
];

/**
 * @param {Dump[]} dumps
 * @returns {number[] | null} Their parts added up, or null if any dump lacks them.
 */
function partsOf(dumps) {
  if (dumps.some((dump) => !dump.memory)) return null;
  return memoryParts.map((_, i) => sumOf(dumps.map((dump) => dump.memory?.[i] ?? 0)));
}

/**
 * @param {View | null} view
 * @returns {MemoryPart[]}
 */
function chosenMemory(view) {
  if (view?.remarks.memory) return view.remarks.memory;
  const isIncomplete = !chosen.process && report.programs[chosen.program].processesLeftOut > 0;
  if (!report.hasHistory || chosen.time === 'mean' || chosen.metric !== 'inuse_space' || isIncomplete) return [];
  const dumps = chosenDumps(chosen.time);
  const now = partsOf(dumps);
  const base = partsOf(chosen.from === '' ? [] : chosenDumps(chosen.from));
  return now && base && dumps.length > 0 ? memoryParts.map((part, i) => ({...part, bytes: now[i] - base[i]})) : [];
}

/**
 * @param {View | null} view
 * @returns {void}
 */
function drawMemory(view) {
  const parts = chosenMemory(view);
  const most = largest(parts.map((part) => Math.abs(part.bytes)));
  const lines = parts.map((part, i) => {
    const label = element('span', '', element('i', 'swatch'), element('span', 'part', part.name), element('small', '', part.meaning));
    const line = shareLine(label, bytes(part.bytes, chosen.isChange), part.bytes, most);
    line.classList.add(`part${i}`);
    return line;
  });
  const rss = bytes(sumOf(parts.map((part) => part.bytes)), chosen.isChange);
  const remarks = [
    chosen.labels.length > 0 || !report.coversLiveHeap ? 'This is all of the memory, whatever the filters.' : '',
    report.hasHistory && chosenDumps(chosen.time).length > 1 ? 'Pages that processes share count in each.' : '',
  ];
  fill('memory', parts.length === 0 ? [] : [
    element('h2', '', `Resident memory${chosen.isChange ? ', change' : ''}: ${rss}`), element('div', 'parts', ...lines),
    footnote(remarks.join(' ').trim()),
  ]);
}
