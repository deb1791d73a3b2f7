// The axes of `results`, and its figures. An item's `at` holds its value on each axis, or null.

const axes = results.axes.map((axis, index) => ({...axis, index, values: new Map()}));
// report_axes.cpp puts these first.
const [labelAxis, benchmarkAxis, sizeAxis, threadsAxis, , sweepAxis] = axes;

// Equal values are one object, however they are spelt.
function valueOn(axis, text) {
  if (text === null) return null;
  const read = axis.kind === 'name' ? {text} : readValue(text, axis.is_size);
  if (!axis.values.has(read.text)) axis.values.set(read.text, {...read, order: axis.values.size});
  return axis.values.get(read.text);
}

const allRuns = results.runs.map((run) => ({...run, at: axes.map((axis) => valueOn(axis, run.values[axis.index] ?? null))}));
const allFigures = allRuns.flatMap((run) => run.figures.map((figure) => (
  {...figure, run, at: run.at.map((value, index) => (index === sizeAxis.index ? valueOn(sizeAxis, figure.size) : value))})));

// Quantities rise, and other values keep the order of the sweep's file.
for (const axis of axes) {
  const values = [...axis.values.values()];
  // 1.1 and 1.10 are names, as of versions: a scale would have one place for both.
  const places = values.filter(({amount}) => amount !== undefined).map(({amount, measures}) => (amount === 0 ? '0' : `${amount} ${measures}`));
  if (new Set(places).size < places.length) values.forEach((value) => { delete value.amount; });
  const rank = (value) => (value.amount === undefined ? 1 : 0);
  values.sort((left, right) => rank(left) - rank(right) || left.amount - right.amount || left.order - right.order);
  values.forEach((value, order) => { value.order = order; });
}

const valueOf = (item, axis) => item.at[axis.index];
const orderOf = (item, axis) => valueOf(item, axis)?.order ?? -1;
const textOf = (value) => value?.text ?? 'not set';
const keyOf = (item, chosen) => chosen.map((axis) => orderOf(item, axis)).join();
const varies = (items, axis) => items.some((each) => valueOf(each, axis) !== valueOf(items[0], axis));
const allHave = (items, axis) => items.every((each) => valueOf(each, axis) !== null);
const without = (chosen, others) => chosen.filter((axis) => !others.includes(axis));

// The groups of items that agree on the chosen axes, in the order of their values.
function splitBy(items, chosen) {
  const compare = ([left], [right]) => (
    chosen.map((axis) => orderOf(left, axis) - orderOf(right, axis)).find((each) => each !== 0) ?? 0);
  return groupBy(items, (each) => keyOf(each, chosen)).sort(compare);
}

const valuesOn = (items, axis) => splitBy(items, [axis]).map(([first]) => valueOf(first, axis));

// Without the first words of a dotted name, where no other axis ends the same.
function shortName(axis) {
  const words = axis.name.split('.');
  const endings = words.map((word, index) => words.slice(-1 - index).join('.'));
  return endings.find((ending) => !without(axes, [axis]).some(({name}) => `.${name}`.endsWith(`.${ending}`))) ?? axis.name;
}

function settingText(axis, value, isShort) {
  if (value && (axis.kind === 'name' || axis === sizeAxis)) return value.text;
  const name = isShort ? shortName(axis) : axis.name;
  return value ? `${name}=${value.text}` : `${name} not set`;
}

// Names each item by what tells it from the others in `context`: its label, and the settings that differ under
// that label. If that is one axis, its name is the `title` and the names are its values.
function nameApart(items, chosen, context) {
  const differing = items.map((item) => {
    const peers = context.filter((each) => valueOf(each, labelAxis) === valueOf(item, labelAxis));
    return chosen.filter((axis) => varies(axis === labelAxis ? context : peers, axis));
  });
  const used = chosen.filter((axis) => differing.some((own) => own.includes(axis)));
  if (used.length === 1) {
    return {title: used[0] === labelAxis ? '' : used[0].name, names: items.map((each) => textOf(valueOf(each, used[0])))};
  }
  const nameOf = (item, index) => differing[index].filter((axis) => valueOf(item, axis))
      .map((axis) => settingText(axis, valueOf(item, axis), true)).join(', ');
  return {title: '', names: items.map((item, index) => nameOf(item, index) || valueOf(item, labelAxis).text)};
}
