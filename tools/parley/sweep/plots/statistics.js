// What a plotted point says about the figures of its runs.

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return [...groups.values()];
}

const least = (values) => values.reduce((left, right) => Math.min(left, right), Infinity);
const most = (values) => values.reduce((left, right) => Math.max(left, right), -Infinity);
const mean = (values) => values.reduce((left, right) => left + right) / values.length;

function median(values) {
  const rising = [...values].sort((left, right) => left - right);
  return (rising[rising.length >> 1] + rising[(rising.length - 1) >> 1]) / 2;
}

// Samples of one run are not independent, so each run counts once.
const runMedians = (figures) => groupBy(figures, (each) => each.run).map((own) => median(own.map((each) => each.median)));

// The spread covers the middle half of the samples of every run.
function summarise(figures) {
  const medians = runMedians(figures);
  return {value: median(medians), runs: medians.length,
          low: least(figures.map((each) => each.lower_quartile)),
          high: most(figures.map((each) => each.upper_quartile))};
}

// The 97.5 % quantile of Student's t. Beyond the table, its expansion in 1/freedom is within 0.1 %.
function studentQuantile(freedom) {
  return [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306][freedom - 1] ??
         1.96 + 2.372 / freedom + 2.822 / freedom ** 2;
}

// The ratio of geometric means, with Welch's 95 % interval for the logarithms. With as few runs as
// a sweep has, a bootstrap's interval would be too narrow. Null unless all medians are positive.
function ratioOf(figures, baseline) {
  const sides = [figures, baseline].map((each) => runMedians(each).map(Math.log));
  if (!sides.flat().every(Number.isFinite)) return null;
  const centres = sides.map(mean);
  const ratio = {value: Math.exp(centres[0] - centres[1]), runs: sides[0].length};
  if (figures === baseline || sides.some((each) => each.length < 2)) return ratio;
  const variances = sides.map((logs, side) => mean(logs.map((each) => (each - centres[side]) ** 2)) / (logs.length - 1));
  const variance = variances[0] + variances[1];
  const freedom = variance ** 2 / (variances[0] ** 2 / (sides[0].length - 1) + variances[1] ** 2 / (sides[1].length - 1));
  const margin = variance > 0 ? Math.exp(studentQuantile(Math.floor(freedom + 1e-9)) * Math.sqrt(variance)) : 1;
  return {...ratio, low: ratio.value / margin, high: ratio.value * margin};
}
