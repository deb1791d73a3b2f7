// Decides which plots a choice of axes gives, and which points and names each has.

const headings = new Map([
  ['latency', 'Latency, one way'],
  ['bandwidth', 'Bandwidth'],
  ['rate', 'Message rate'],
  ['overlap', 'Overlap: a transfer to a rank that computes'],
  ['slowdown', 'Slowdown of a computation, with no traffic'],
  ['idle', 'CPU cost of a rank that waits'],
  ['background-call', 'A call to a rank that computes'],
  ['background-call-p99', 'A call to a rank that computes, 99th percentile'],
  ['thread-rate', 'Message rate of threads'],
  ['self-rate', 'Message rate of threads to their own rank'],
]);

// Unless the series are named, more than this are divided among several plots.
const mostSeries = 12;

// What the command line asked for.
const givenChoice = {
  x: axes[results.choice.x] ?? null,
  rows: axes[results.choice.rows] ?? null,
  series: results.choice.series.map((index) => axes[index]),
  baseline: results.choice.baseline.map(([index, text]) => ({axis: axes[index], value: valueOn(axes[index], text)})),
};

const pointsOf = (figures, chosen = axes) => splitBy(figures, chosen).map((own) => ({at: own[0].at, figures: own, ...summarise(own)}));
const setValuesOn = (items, axis) => valuesOn(items, axis).filter((value) => value !== null);
const hasSteps = (items, axis, count = 2) => axis !== null && setValuesOn(items, axis).length >= count;

function defaultX(points, free) {
  const isScale = (axis) => hasSteps(points, axis, axis.kind === 'workload' ? 2 : 3) && areQuantities(setValuesOn(points, axis));
  return free.find(isScale) ?? null;
}

// Gives every axis that varies a role, so that no point mixes runs of different settings.
function rolesOf(points, choice) {
  const mergesSweeps = splitBy(points, without(axes, [sweepAxis])).length === points.length &&
                       ![choice.x, choice.rows, ...choice.series].includes(sweepAxis);
  const varying = axes.filter((axis) => varies(points, axis) && !(axis === sweepAxis && mergesSweeps));
  const x = hasSteps(points, choice.x) ? choice.x : defaultX(points, without(varying, [choice.rows, ...choice.series]));
  const rows = x && choice.rows !== x && hasSteps(points, choice.rows) ? choice.rows : null;
  const rest = without(varying, [x, rows]);
  if (rows) return {x, rows, series: [], split: rest};
  const named = [labelAxis, ...choice.series];
  const follows = (axis) => splitBy(points, named).every((own) => !varies(own, axis));
  const separable = without(rest, named).filter((axis) => allHave(points, axis) && !follows(axis));
  const isCrowded = (split) => splitBy(points, split).some((own) => splitBy(own, rest).length > mostSeries);
  const split = [];
  for (const axis of separable) {
    if (choice.series.length > 0 || (x && isCrowded(split) && split.length + 1 < rest.length)) split.push(axis);
  }
  return {x, rows, series: without(rest, split), split};
}

// Deals the series into as few plots as hold them. The parts come from `context`, so that they are the same in each placement.
function partsOf(points, chosen, context) {
  const keys = splitBy(context, chosen).map(([first]) => keyOf(first, chosen));
  const count = Math.ceil(keys.length / mostSeries);
  const partOf = new Map(keys.map((key, index) => [key, Math.floor(index * count / keys.length)]));
  return Array.from({length: count}, (unused, part) => (
    {own: points.filter((each) => partOf.get(keyOf(each, chosen)) === part), part: count > 1 ? [`part ${part + 1} of ${count}`] : []}))
      .filter(({own}) => own.length > 0);
}

// A point that has no value on the x axis does not depend on it, and becomes a level line with one mark.
function spreadAlong(x, steps, points) {
  if (!areQuantities(steps)) return points;
  return points.flatMap((point) => (valueOf(point, x) ? [point] : steps.map((step) => (
    {...point, isLevel: true, at: point.at.map((value, index) => (index === x.index ? step : value))}))));
}

const placementText = (placement) => `bare exchange ${amountText(results.placements[placement], 'ns')}`;
const isIn = (placement) => (figure) => figure.placement === null || figure.placement === placement;
const isPlaced = (figures) => results.placements.length > 1 && figures.some((each) => each.placement !== null);

// What all points of a plot have in common, and other runs do not.
function sharedSettings(points, named) {
  const labels = valuesOn(points, labelAxis);
  const peers = allRuns.filter((run) => labels.includes(valueOf(run, labelAxis)));
  const tellsApart = (axis) => (axis === labelAxis ? varies(allRuns, axis) :
                                axis === sizeAxis ? valueOf(points[0], axis).amount > 8 :
                                axis.kind !== 'name' && axis !== threadsAxis && varies(peers, axis));
  return axes.filter((axis) => allHave(points, axis) && !varies(points, axis) && (named.includes(axis) || tellsApart(axis)));
}

// Roles and names come from the figures of all placements, so that they mean the same in each.
function plotsOfFigure(figures, choice, placement, notes) {
  const [{name}] = figures;
  const benchmark = varies(figures, benchmarkAxis) ? name : valueOf(figures[0], benchmarkAxis)?.text ?? name;
  const fullName = benchmark === name ? name : `${benchmark}: ${name}`;
  const everywhere = pointsOf(figures);
  const roles = rolesOf(everywhere, choice);
  const {x, rows, split} = roles;
  let points = pointsOf(figures.filter(isIn(placement)));
  if (x && !rows) points = spreadAlong(x, setValuesOn(everywhere, x), points);
  const problems = new Set();
  if (choice.baseline.length > 0) points = ratiosTo(choice.baseline, points, problems);
  for (const each of problems) notes.push(`${fullName}: ${each}`);
  const measure = measureOf(figures[0], choice.baseline);
  const placed = isPlaced(figures) ? [placementText(placement)] : [];
  return splitBy(points, split).flatMap((whole) => {
    const context = everywhere.filter((each) => keyOf(each, split) === keyOf(whole[0], split));
    const shared = sharedSettings(context, [x, ...split]);
    const textsOf = (chosen) => chosen.map((axis) => settingText(axis, valueOf(context[0], axis), true));
    const isAcross = x && (rows || varies(context, x) || varies(whole, x));
    return partsOf(whole, isAcross && choice.series.length === 0 ? roles.series : [], context).map(({own, part}) => ({
      ...(rows ? plotHeatMap : isAcross ? plotAcross : plotRows)(own, {...roles, context}, measure, points),
      title: headings.get(name) ?? fullName,
      subtitle: [...textsOf(shared), ...part, ...placed].join(', '),
      words: [fullName, ...(isAcross ? ['by', x.name] : []), ...(rows ? ['and', rows.name] : []),
              ...textsOf(shared.filter((axis) => axis === x || split.includes(axis))),
              ...(measure.isRatio ? ['ratio to', baselineText(choice.baseline)] : []), ...part, ...placed],
    }));
  });
}

// A cross for each series that has both figures.
function plotCostAgainstLatency(placement) {
  const [context = []] = splitBy(allFigures.filter((each) => each.name === 'latency'), [sizeAxis]);
  const latencies = context.filter(isIn(placement));
  const idle = allFigures.filter((each) => each.name === 'idle').filter(isIn(placement));
  const chosen = without(axes, [benchmarkAxis, sizeAxis]);
  const costs = new Map(pointsOf(idle, chosen).map((point) => [keyOf(point, chosen), point]));
  const costOf = (time) => costs.get(keyOf(time, chosen));
  const times = pointsOf(latencies, chosen).filter(costOf);
  if (times.length === 0) return [];
  const [timing, costing] = [latencies[0], {name: 'CPU while waiting', unit: idle[0].unit}].map((each) => measureOf(each, []));
  const placed = isPlaced([...latencies, ...idle]) ? [placementText(placement)] : [];
  const varying = chosen.filter((axis) => varies(context, axis));
  return partsOf(times, varying, context).map(({own, part}) => {
    const {title, series} = seriesOf(own, {series: varying, context});
    const entries = series.map(({name, points: [time]}, index) => {
      const cost = costOf(time);
      return {mark: {series: index, x: time.value, xLow: time.low, xHigh: time.high, y: cost.value, yLow: cost.low, yHigh: cost.high},
              row: [name, ...timing.cells(time).slice(0, 2), ...costing.cells(cost).slice(0, 2)]};
    });
    return {x: timing.scale(own, plotWidth), y: costing.scale(own.map(costOf), plotHeight), series, legend: {title},
            columns: [title || 'series', 'latency', 'spread', 'CPU', 'spread'], entries,
            title: 'CPU cost against latency',
            subtitle: [...setValuesOn(own, sizeAxis).map(textOf), ...part, ...placed].join(', '),
            words: ['CPU cost against latency', ...part, ...placed]};
  });
}

// Safe on any file system.
function fileStemOf(words) {
  return words.join(' ').replaceAll('µ', 'u').normalize('NFKD').toLowerCase().replace(/\p{M}/gu, '')
      .replace(/[^a-z0-9]+/g, '-').slice(0, 150).replace(/^-|-$/g, '') || 'plot';
}

// Figures from two placements of the cores cannot be compared, so no plot has both.
function plotsOf(choice, placement) {
  const mixesBenchmarks = [choice.x, choice.rows, ...choice.series, ...choice.baseline.map(({axis}) => axis)].includes(benchmarkAxis);
  const identityOf = (each) => JSON.stringify([each.name, each.unit, mixesBenchmarks || (valueOf(each, benchmarkAxis)?.text ?? each.name)]);
  const order = [...headings.keys()];
  const rankOf = ([{name}]) => (headings.has(name) ? order.indexOf(name) : order.length);
  const notes = [];
  const plots = groupBy(allFigures, identityOf).sort((left, right) => rankOf(left) - rankOf(right))
      .flatMap((own) => plotsOfFigure(own, choice, placement, notes));
  if (choice.baseline.length === 0) plots.push(...plotCostAgainstLatency(placement));
  return {plots, notes};
}
