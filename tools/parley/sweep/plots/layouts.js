// Lays points out as lines, rows or a heat map: the scales, the marks, and a table of their values.

// How a plot writes its values: as amounts of a unit, or as ratios.
function measureOf({name, unit}, baseline) {
  const isRatio = baseline.length > 0;
  const text = (value) => (isRatio ? numberText(value) : amountText(value, unit));
  const spread = ({low, high}) => (low === undefined ? '' : `${text(low)} to ${text(high)}`);
  const title = isRatio ? `${name}, ratio to ${baselineText(baseline)}` : name;
  return {title, unit, isRatio, text,
          columns: isRatio ? ['ratio', '95 % confidence', 'runs'] : ['median', 'spread', 'runs'],
          cells: (point) => [text(point.value), spread(point), point.runs],
          scale: (points, length) => (isRatio ? ratioScale(title, points, length) : valueScale(name, unit, points, length))};
}

// A series' key is the same in the plots of other figures.
function seriesOf(points, {series: chosen, context}) {
  const groups = splitBy(points, chosen);
  const {title, names} = nameApart(groups.map(([first]) => first), chosen, context);
  const identity = [...new Set([labelAxis, ...chosen])];
  const keyOfSeries = ([first]) => identity.filter((axis) => valueOf(first, axis)).map((axis) => [axis.index, orderOf(first, axis)]).join();
  return {title, series: groups.map((own, index) => ({name: names[index], key: keyOfSeries(own), points: own}))};
}

// Numbers the stretches of a series' line, whose points rise along x. It breaks where runs failed, or have no ratio.
function stretchesOf(points, {x, series, context}, measure) {
  const isAlike = (run) => without(axes, [x, sweepAxis]).every((axis) => (
    valueOf(run, axis) === valueOf(points[0], axis) || (axis === sizeAxis && !allHave([run, points[0]], axis))));
  const tried = [...allRuns.filter((run) => run.status !== 'ok' && isAlike(run)),
                 ...(measure.isRatio ? context.filter((each) => keyOf(each, series) === keyOf(points[0], series)) : [])];
  const drawn = points.map((each) => orderOf(each, x));
  const gaps = [...new Set(tried.map((each) => orderOf(each, x)))].filter((order) => !drawn.includes(order));
  return drawn.map((order) => gaps.filter((gap) => gap < order).length);
}

// A line for each series over quantities, or its points side by side over other values.
function plotAcross(points, roles, measure) {
  const {x} = roles;
  const {title, series} = seriesOf(points, roles);
  const steps = valuesOn(points, x);
  const isLine = !steps.includes(null) && areQuantities(steps);
  const neighbours = steps.map((step) => series.filter((each) => each.points.some((point) => valueOf(point, x) === step)));
  const crowd = most(neighbours.map((each) => each.length));
  const across = isLine ? quantityScale(x, steps) :
                 categoryScale(x.name, steps.map(textOf), {room: 12 * crowd, length: plotWidth});
  const lines = series.map(({points: own}) => splitBy(own, [x]).map(([point]) => point));
  const stretches = lines.map((line) => stretchesOf(line, roles, measure));
  const entries = series.flatMap(({name}, index) => lines[index].map((point, place) => {
    const stretch = stretches[index][place];
    const isAlone = stretches[index][place - 1] !== stretch && stretches[index][place + 1] !== stretch;
    const step = valueOf(point, x);
    const beside = neighbours[steps.indexOf(step)];
    const shift = isLine ? 0 : (beside.indexOf(series[index]) - (beside.length - 1) / 2) * Math.min(0.2, 0.75 / crowd);
    return {mark: {series: index, stretch, isAlone, x: across.ticks[steps.indexOf(step)].at + shift, y: point.value,
                   yLow: point.low, yHigh: point.high, isUnmarked: point.isLevel && step !== steps.at(-1)},
            row: [name, textOf(step), ...measure.cells(point)]};
  }));
  return {x: across, y: measure.scale(points, plotHeight), isLine, series, legend: roles.series.some((axis) => varies(roles.context, axis)) ? {title} : null,
          columns: [title || 'series', x.name, ...measure.columns], entries};
}

// A row for each series.
function plotRows(points, roles, measure) {
  const {title, series} = seriesOf(points, roles);
  const y = categoryScale(title, series.map(({name}) => name), {isVertical: true, room: 24, length: 60});
  const entries = series.map(({name, points: [point]}, index) => (
    {mark: {series: index, x: point.value, xLow: point.low, xHigh: point.high, y: index}, row: [name, ...measure.cells(point)]}));
  return {x: measure.scale(points, plotWidth), y: {...y, isReversed: true}, series, legend: null,
          columns: [title || 'series', ...measure.columns], entries};
}

// The maps of one figure share the colours of `allPoints`.
function plotHeatMap(points, {x, rows}, measure, allPoints) {
  const [across, up] = [x, rows].map((axis) => valuesOn(points, axis));
  const entries = points.map((point) => {
    const interval = measure.isRatio && point.low !== undefined ? [`${numberText(point.low)}–${numberText(point.high)}`] : [];
    return {mark: {x: across.indexOf(valueOf(point, x)), y: up.indexOf(valueOf(point, rows)), value: point.value,
                   label: [measure.text(point.value), ...interval]},
            row: [textOf(valueOf(point, x)), textOf(valueOf(point, rows)), ...measure.cells(point)]};
  });
  const room = widest(entries.map(({mark}) => mark.label)) + 8;
  const values = allPoints.map(({value}) => ({value}));
  const mirrored = measure.isRatio ? values.map(({value}) => ({value: 1 / value})) : [];
  return {x: categoryScale(x.name, across.map(textOf), {room, length: plotWidth - 80}),
          y: categoryScale(rows.name, up.map(textOf), {isVertical: true, room: 36, length: 180}),
          colour: measure.scale([...values, ...mirrored], 180), series: [],
          columns: [x.name, rows.name, ...measure.columns], entries};
}
