// The page: facts, menus and plots. Users' text reaches it only as text nodes, and in Vega's SVG.

function add(parent, tag, text) {
  const child = parent.appendChild(document.createElement(tag));
  if (text !== undefined) child.textContent = text;
  return child;
}

function addTable(parent, columns, rows) {
  const table = add(parent, 'table');
  [columns, ...rows].forEach((cells, index) => {
    const line = add(table, 'tr');
    for (const cell of cells) add(line, index === 0 ? 'th' : 'td', cell);
  });
}

function addWarning(parent, text) {
  add(parent, 'p', text).className = 'warning';
}

function save(name, svg) {
  const link = document.createElement('a');
  link.download = name;
  link.href = URL.createObjectURL(new Blob([svg], {type: 'image/svg+xml'}));
  link.click();
}

function addPlot(parent, plot, svg, fileName) {
  const section = add(parent, 'section');
  const picture = section.appendChild(new DOMParser().parseFromString(svg, 'image/svg+xml').documentElement);
  picture.setAttribute('aria-label', [plot.title, plot.subtitle].filter(Boolean).join(', '));
  for (const mark of picture.querySelectorAll('path[aria-label]')) {
    mark.appendChild(document.createElementNS(picture.namespaceURI, 'title')).textContent = mark.getAttribute('aria-label');
  }
  add(section, 'button', 'Save as SVG').addEventListener('click', () => save(fileName, svg));
  const details = add(section, 'details');
  add(details, 'summary', 'Values');
  addTable(details, plot.columns, plot.entries.map(({row}) => row));
}

async function drawPlots(choice, placement) {
  const {plots, notes} = plotsOf(choice, placement);
  const drawn = document.createDocumentFragment();
  add(drawn, 'p', choice.baseline.length > 0 ?
      'A point is the ratio of the geometric means of the runs. Its bar is a 95 % confidence interval.' :
      'A point is the median of its runs. A band or a bar covers the middle half of the samples of every run.');
  for (const note of notes) addWarning(drawn, note);
  for (const plot of plots) addPlot(drawn, plot, await svgOf(plot, plots), `${fileStemOf(plot.words)}.svg`);
  document.querySelector('main').replaceChildren(drawn);
}

function showFacts() {
  document.title = results.sweeps.map((each) => each.title).join(' · ');
  document.querySelector('h1').textContent = document.title;
  const header = document.querySelector('header');
  results.sweeps.forEach((sweep, index) => {
    const libraries = Object.entries(sweep.libraries).filter(([, version]) => version).map((each) => each.join(' '));
    add(header, 'p', `${results.sweeps.length > 1 ? `${sweep.name}: ` : ''}${sweep.runs} runs on ${sweep.machine}, ` +
                     `from ${sweep.started}. ${[`Parley ${sweep.parley}`, ...libraries, ...sweep.components].join(', ')}.`);
    const others = allRuns.filter((run) => run.sweep === index && run.other_cores !== null).map((run) => run.other_cores);
    if (others.length > 0) {
      add(header, 'p', `Other processes used ${median(others).toFixed(2)} cores during the median run, and ${most(others).toFixed(2)} at most.`);
    }
    if (sweep.runs < sweep.planned_runs) addWarning(header, `${sweep.planned_runs - sweep.runs} runs of it have yet to be made.`);
  });
}

function showFailures() {
  const failed = allRuns.filter((run) => run.status !== 'ok');
  if (failed.length === 0) return;
  addWarning(document.querySelector('header'), `Runs without a result: ${failed.length}. They are listed at the end.`);
  const footer = document.querySelector('footer');
  add(footer, 'h2', 'Runs without a result');
  const shown = axes.filter((axis) => axis === labelAxis || varies(allRuns, axis));
  const describe = (run) => shown.filter((axis) => valueOf(run, axis)).map((axis) => settingText(axis, valueOf(run, axis))).join(', ');
  addTable(footer, ['run', 'status', 'last output'], failed.map((run) => [describe(run), run.status.replace('_', ' '), run.output]));
}

// `options` are pairs of a text and a value. Returns a function that gives the chosen value.
function addMenu(name, options, isFirstChoice) {
  const menu = add(add(document.querySelector('nav'), 'label', `${name} `), 'select');
  menu.name = name;
  for (const [text] of options) add(menu, 'option', text);
  menu.selectedIndex = Math.max(0, options.findIndex(([, value]) => isFirstChoice(value)));
  return () => options[menu.selectedIndex][1];
}

function addPlacementMenu() {
  const counts = results.placements.map((time, index) => allFigures.filter((each) => each.placement === index).length);
  if (counts.length < 2) return () => 0;
  const options = counts.map((count, index) => [`${placementText(index)} (${count} figures)`, index]);
  return addMenu('placement of the cores', options, (index) => counts[index] === most(counts));
}

// Returns a function that draws what the menus say.
function addMenus() {
  const offered = axes.filter((axis) => axis.varies);
  const named = offered.map((axis) => [axis.name, axis]);
  const x = addMenu('x axis', [['automatic', null], ...named], (axis) => axis === givenChoice.x);
  const lists = [...offered.map((axis) => [axis]), ...(givenChoice.series.length > 1 ? [givenChoice.series] : [])];
  const nameOf = (list) => list.map(({name}) => name).join(', ');
  const series = addMenu('series', [['all other axes', []], ...lists.map((list) => [nameOf(list), list])],
                         (list) => nameOf(list) === nameOf(givenChoice.series));
  const rows = addMenu('heat map with', [['none', null], ...named], (axis) => axis === givenChoice.rows);
  const settings = offered.flatMap((axis) => setValuesOn([...allRuns, ...allFigures], axis)
      .map((value) => [`${axis.name}=${value.text}`, {axis, value}]));
  const baseline = Array.from({length: Math.max(2, givenChoice.baseline.length)}, (unused, index) => addMenu(
      index === 0 ? 'baseline' : 'and', [['none', null], ...settings],
      (setting) => setting?.value === givenChoice.baseline[index]?.value));
  const placement = addPlacementMenu();
  return () => drawPlots({x: x(), rows: rows(), series: series(), baseline: baseline.map((each) => each()).filter(Boolean)}, placement());
}

showFacts();
showFailures();
const draw = addMenus();
// One after the other, so that the last choice stays.
let drawing = draw();
document.querySelector('nav').addEventListener('change', () => { drawing = drawing.then(draw, draw); });
