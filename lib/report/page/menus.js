// The menus that make the selection.

/**
 * @param {string} field Of the state.
 * @param {string} title
 * @param {[string, string][]} options Values and their texts.
 * @param {string} value
 * @param {{leftOut?: number, resets?: Record<string, string>}} [more] `resets` is what a choice also changes.
 * @returns {Content}
 */
function menu(field, title, options, value, {leftOut = 0, resets = {}} = {}) {
  if (options.length < 2 && field !== 'metric') return '';
  const select = /** @type {HTMLSelectElement} */ (element('select', '', ...options.map(([one, text]) => new Option(text, one))));
  if (leftOut > 0) select.appendChild(new Option(`${wholeFormat.format(leftOut)} more have no room in the page`)).disabled = true;
  select.id = field;
  select.value = value;
  select.onchange = () => update({...resets, [field]: select.value, zoom: '0'});
  return element('label', '', element('span', '', title), select);
}

/** @returns {Content[]} */
function timeMenus() {
  const moments = selectableMoments();
  if (chosen.processes.every((process) => process.dumps.length === 1) && chosen.processes.length === 1) return [];
  // The chart reaches every moment. A menu of thousands would reach none.
  const stride = Math.ceil(moments.length / 200);
  const listed = new Set(moments.filter((_, i) => i % stride === 0));
  for (const text of [chosen.time, chosen.from]) if (text !== '' && Number.isFinite(Number(text))) listed.add(Number(text));
  /** @type {[string, string][]} */
  const options = [...listed].sort((a, b) => a - b).map((at) => [String(at), momentName(at)]);
  const earlier = options.filter(([at]) => at === chosen.from || Number(at) < (chosen.time === 'latest' ? lastOf(moments) : Number(chosen.time)));
  return [
    menu('time', 'Time', [['latest', 'Latest'], ['mean', 'Mean of all dumps'], ...options], chosen.time),
    chosen.time === 'mean' ? '' : menu('from', 'Change since', [['', 'None'], ...earlier], chosen.from),
  ];
}

/** @returns {Content[]} */
function placeMenus() {
  const resets = {time: 'latest', from: ''};
  const own = processesOf(chosen.program);
  const leftOut = report.programs[chosen.program].processesLeftOut;
  /** @type {[string, string][]} */
  const processes = own.map((process) => [process.id, process.title]);
  return [
    menu('program', 'Program', report.programs.flatMap((program, i) => processesOf(i).length > 0 ? [[String(i), program.name || 'unknown']] : []),
         String(chosen.program), {resets: {...resets, process: '', select: ''}}),
    own.length + leftOut === 1 ? '' : menu('process', 'Process', [['', 'All'], ...processes], chosen.process?.id ?? '', {leftOut, resets}),
    ...timeMenus(),
  ];
}

/** @returns {void} */
function drawMenus() {
  // Without samples, the page has views only of one label at a time.
  const resets = report.samples ? {} : Object.fromEntries(report.labels.map((one) => [labelField(one), '']));
  const labels = report.labels.map((one) => {
    const values = one.values.map(labelChoice);
    const value = state[labelField(one)];
    return menu(
        labelField(one), one.key === 'thread' ? 'Thread' : one.key,
        [['', 'All'], ...values.map((text) => /** @type {[string, string]} */ ([text, text]))], values.includes(value) ? value : '',
        {leftOut: one.leftOut, resets});
  });
  fill('menus', [
    ...(report.hasHistory ? placeMenus() : []),
    menu('metric', 'Metric', report.metrics.map((metric) => [metric, metricNames[metric]]), chosen.metric), ...labels,
    report.labelKeysLeftOut > 0 ? element('span', 'muted', `${plural(report.labelKeysLeftOut, 'more label has', 'more labels have')} no menu`) : '',
  ]);
}
