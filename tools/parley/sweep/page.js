// Draws `results`. Users' text reaches the page only as text nodes, and on canvases.
(() => {
  'use strict';

  // Told apart with any kind of colour vision. Shapes tell apart more.
  const colours = ['#0072b2', '#d55e00', '#009e73', '#cc79a7', '#e69f00', '#56b4e9', '#444444'];
  const shapes = ['circle', 'rect', 'triangle', 'rectRot', 'rectRounded'];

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

  function groupBy(items, keyOf) {
    const groups = new Map();
    for (const item of items) {
      const key = keyOf(item);
      if (!groups.has(key)) groups.set(key, []);
      groups.get(key).push(item);
    }
    return groups;
  }

  const varies = (items, valueOf) => new Set(items.map(valueOf)).size > 1;
  const rounded = (value) => Number(value.toPrecision(3)).toLocaleString('en', {maximumFractionDigits: 12});
  const shortened = (text) => (text.length > 48 ? `${text.slice(0, 47)}…` : text);

  function sizeText(bytes) {
    const units = ['B', 'KiB', 'MiB', 'GiB'];
    let unit = 0;
    while (unit < 3 && bytes > 0 && bytes % 1024 ** (unit + 1) === 0) ++unit;
    return `${bytes / 1024 ** unit} ${units[unit]}`;
  }

  function median(values) {
    const rising = [...values].sort((left, right) => left - right);
    return (rising[rising.length >> 1] + rising[(rising.length - 1) >> 1]) / 2;
  }

  // The spread covers the middle half of the samples of every run.
  const summarise = (figures) => ({
    median: median(figures.map((each) => each.median)),
    low: Math.min(...figures.map((each) => each.lower_quartile)),
    high: Math.max(...figures.map((each) => each.upper_quartile)),
    runs: figures.length,
  });

  // A series is a label, with those settings that differ among its runs.
  function nameSeries() {
    for (const runs of groupBy(results.runs, (run) => run.label).values()) {
      const keys = [...new Set(runs.flatMap((run) => Object.keys(run.settings)))]
          .filter((key) => varies(runs, (run) => run.settings[key]));
      const isInSeveralSweeps = varies(runs, (run) => run.sweep);
      for (const run of runs) {
        const settings = keys.filter((key) => Object.hasOwn(run.settings, key))
            .map((key) => `${key}=${run.settings[key]}`);
        const sweep = isInSeveralSweeps ? [`sweep ${run.sweep + 1}`] : [];
        run.series = [run.label, ...settings, ...sweep].join(', ');
      }
    }
  }

  results.runs.sort((left, right) => left.sweep - right.sweep || left.point - right.point);
  nameSeries();
  const allSeries = [...new Set(results.runs.map((run) => run.series))];
  const allFigures = results.runs.flatMap((run) => run.figures.map((figure) => (
    {...figure, series: run.series, threads: run.threads ?? 1, benchmark: run.benchmark})));

  function styleOf(series, shift = 0) {
    const index = allSeries.indexOf(series) + shift;
    const colour = colours[index % colours.length];
    return {borderColor: colour, backgroundColor: colour, pointStyle: shapes[index % shapes.length],
            pointRadius: 4, borderWidth: 2};
  }

  const asSpread = (style) => ({...style, isSpread: true, pointRadius: 0, pointHitRadius: 0});

  // Logarithmic where the values span more than a factor of 30.
  function valueAxis(title, summaries) {
    const least = Math.min(...summaries.map((each) => each.low));
    const isWide = least > 0 && Math.max(...summaries.map((each) => each.high)) > 30 * least;
    const axis = {title: {display: true, text: title}};
    if (!isWide) return {...axis, type: 'linear', beginAtZero: true};
    const isDecade = (tick) => Math.abs(Math.log10(tick.value) - Math.round(Math.log10(tick.value))) < 1e-9;
    return {...axis, type: 'logarithmic', min: 10 ** Math.floor(Math.log10(least)),
            ticks: {callback: rounded, maxRotation: 0},
            afterBuildTicks: (scale) => { scale.ticks = scale.ticks.filter(isDecade); }};
  }

  function addPlot(heading, datasets, scales, columns, rows, hasLegend = true) {
    const section = add(document.querySelector('main'), 'section');
    add(section, 'h2', heading);
    const frame = add(section, 'div');
    frame.className = 'plot';
    const canvas = add(frame, 'canvas');
    canvas.setAttribute('role', 'img');
    canvas.setAttribute('aria-label', `${heading}. The values follow in a table.`);
    const details = add(section, 'details');
    add(details, 'summary', 'Values');
    addTable(details, columns, rows);

    const toggleSeries = (event, item, {chart}) => {
      chart.data.datasets.forEach((each, index) => {
        if (each.label === datasets[item.datasetIndex].label) chart.setDatasetVisibility(index, item.hidden);
      });
      chart.update();
    };
    const describe = ({dataset, raw}) => `${dataset.label}: ${raw.text}`;
    new Chart(canvas, {
      type: 'scatter',
      data: {datasets},
      options: {
        animation: false,
        maintainAspectRatio: false,
        scales,
        plugins: {
          legend: {display: hasLegend, position: 'bottom', onClick: toggleSeries,
                   labels: {usePointStyle: true, boxWidth: 8, filter: (item) => !datasets[item.datasetIndex].isSpread}},
          tooltip: {filter: ({dataset}) => !dataset.isSpread, callbacks: {label: describe}},
        },
      },
    });
  }

  const spreadText = (summary) => `${rounded(summary.low)} to ${rounded(summary.high)}`;
  const cellsOf = (summary) => [rounded(summary.median), spreadText(summary), summary.runs];

  // A line for each series, in a band.
  function plotLines(heading, unit, figures, across) {
    const bySize = across === 'bytes';
    const stepText = bySize ? sizeText : String;
    const hasThreadsToo = bySize && varies(figures, (each) => each.threads);
    const labelOf = (each) => each.series + (hasThreadsToo ? `, ${each.threads} threads` : '');
    const steps = [...new Set(figures.map((each) => each[across]))].sort((left, right) => left - right);
    const position = (step) => (bySize ? Math.log2(Math.max(step, 0.5)) : step);
    const datasets = [];
    const rows = [];
    const all = [];
    for (const [label, own] of groupBy(figures, labelOf)) {
      const byStep = groupBy(own, (each) => each[across]);
      const points = steps.filter((step) => byStep.has(step)).map((step) => ({step, ...summarise(byStep.get(step))}));
      const style = styleOf(own[0].series, hasThreadsToo ? datasets.length / 3 : 0);
      const line = (field) => ({label, showLine: true, data: points.map((each) => (
        {x: position(each.step), y: each[field], text: `${rounded(each.median)} ${unit} at ${stepText(each.step)}`}))});
      const band = {...asSpread(style), borderWidth: 0, backgroundColor: `${style.borderColor}30`};
      datasets.push({...line('median'), ...style}, {...line('low'), ...band}, {...line('high'), ...band, fill: '-1'});
      rows.push(...points.map((each) => [label, stepText(each.step), ...cellsOf(each)]));
      all.push(...points);
    }
    const name = bySize ? 'size' : 'threads';
    const x = {
      title: {display: true, text: name},
      min: position(steps[0]) - 0.2,
      max: position(steps.at(-1)) + 0.2,
      afterBuildTicks: (scale) => { scale.ticks = steps.map((step) => ({value: position(step)})); },
      ticks: {callback: (value) => stepText(steps.find((step) => position(step) === value))},
    };
    addPlot(heading, datasets, {x, y: valueAxis(unit, all)}, ['series', name, `median, ${unit}`, 'spread', 'runs'], rows);
  }

  // A row for each series, with a point on a bar.
  function plotRows(heading, unit, figures) {
    const found = [...groupBy(figures, (each) => each.series)].map(([label, own]) => ({label, ...summarise(own)}));
    const datasets = found.flatMap(({label, median: x, low, high}, y) => {
      const style = styleOf(label);
      return [{label, ...style, pointRadius: 5, data: [{x, y, text: `${rounded(x)} ${unit}`}]},
              {label, ...asSpread(style), showLine: true, borderWidth: 10, borderColor: `${style.borderColor}50`,
               data: [{x: low, y}, {x: high, y}]}];
    });
    const y = {
      min: -0.5,
      max: found.length - 0.5,
      reverse: true,
      afterBuildTicks: (scale) => { scale.ticks = found.map((each, value) => ({value})); },
      ticks: {autoSkip: false, callback: (value) => shortened(found[value].label)},
    };
    const size = figures[0].bytes > 8 ? `, ${sizeText(figures[0].bytes)}` : '';
    addPlot(heading + size, datasets, {x: valueAxis(unit, found), y}, ['series', `median, ${unit}`, 'spread', 'runs'],
            found.map((each) => [each.label, ...cellsOf(each)]), false);
  }

  // A cross for each series that has both figures.
  function plotCostAgainstLatency(figures) {
    const latencies = figures.filter((each) => each.name === 'latency');
    const bytes = Math.min(...latencies.map((each) => each.bytes));
    const costs = groupBy(figures.filter((each) => each.name === 'idle'), (each) => each.series);
    const found = [...groupBy(latencies.filter((each) => each.bytes === bytes), (each) => each.series)]
        .filter(([label]) => costs.has(label))
        .map(([label, own]) => ({label, time: summarise(own), cost: summarise(costs.get(label))}));
    if (found.length === 0) return;
    const {unit} = latencies[0];
    const datasets = found.flatMap(({label, time, cost}) => {
      const style = styleOf(label);
      const arm = (data) => ({label, ...asSpread(style), showLine: true, borderWidth: 1, data});
      const text = `${rounded(time.median)} ${unit}, ${rounded(cost.median)} %`;
      return [{label, ...style, pointRadius: 5, data: [{x: time.median, y: cost.median, text}]},
              arm([{x: time.low, y: cost.median}, {x: time.high, y: cost.median}]),
              arm([{x: time.median, y: cost.low}, {x: time.median, y: cost.high}])];
    });
    addPlot('CPU cost against latency', datasets,
            {x: valueAxis(`latency at ${sizeText(bytes)}, ${unit}`, found.map((each) => each.time)),
             y: valueAxis('% of a core while waiting', found.map((each) => each.cost))},
            ['series', `latency, ${unit}`, 'spread', 'CPU, %', 'spread'],
            found.map(({label, time, cost}) => [label, ...cellsOf(time).slice(0, 2), ...cellsOf(cost).slice(0, 2)]));
  }

  function drawPlots(placement) {
    for (const chart of Object.values(Chart.instances)) chart.destroy();
    document.querySelector('main').replaceChildren();
    const figures = allFigures.filter((each) => each.placement === null || each.placement === placement);
    const order = [...headings.keys()];
    const rankOf = ([{name}]) => (headings.has(name) ? order.indexOf(name) : order.length);
    const quantities = [...groupBy(figures, (each) => JSON.stringify([each.name, each.unit, each.benchmark])).values()];
    for (const own of quantities.sort((left, right) => rankOf(left) - rankOf(right))) {
      const [{name, unit, benchmark}] = own;
      const heading = headings.get(name) ?? (benchmark && benchmark !== name ? `${benchmark}: ${name}` : name);
      const across = ['bytes', 'threads'].find((key) => varies(own, (each) => each[key]));
      across ? plotLines(heading, unit, own, across) : plotRows(heading, unit, own);
    }
    plotCostAgainstLatency(figures);
  }

  function showFacts() {
    document.title = results.sweeps.map((each) => each.title).join(' · ');
    document.querySelector('h1').textContent = document.title;
    const header = document.querySelector('header');
    results.sweeps.forEach((sweep, index) => {
      const libraries = Object.entries(sweep.libraries).filter(([, version]) => version).map((each) => each.join(' '));
      const number = results.sweeps.length > 1 ? `Sweep ${index + 1}: ` : '';
      add(header, 'p', `${number}${sweep.runs} runs on ${sweep.machine}, from ${sweep.started}. ` +
                       `${[`Parley ${sweep.parley}`, ...libraries].join(', ')}.`);
      if (sweep.runs < sweep.planned_runs) {
        add(header, 'p', `${sweep.planned_runs - sweep.runs} runs of it have yet to be made.`).className = 'warning';
      }
    });
    add(header, 'p', 'A point is the median of its runs. A band or a bar covers the middle half of the samples of every run.');
  }

  function showFailures() {
    const failed = results.runs.filter((run) => run.status !== 'ok');
    if (failed.length === 0) return;
    add(document.querySelector('header'), 'p', `Runs without a result: ${failed.length}. They are listed at the end.`).className = 'warning';
    const footer = document.querySelector('footer');
    add(footer, 'h2', 'Runs without a result');
    addTable(footer, ['series', 'benchmark', 'size', 'threads', 'status', 'last output'], failed.map((run) => [
      run.series, run.benchmark, run.size === null ? '' : sizeText(run.size), run.threads ?? '', run.status.replace('_', ' '), run.output]));
  }

  // Figures from two placements of the cores cannot be compared, so the page shows one at a time.
  function offerPlacements() {
    const counts = results.placements.map((time, index) => allFigures.filter((each) => each.placement === index).length);
    const commonest = counts.indexOf(Math.max(...counts));
    if (counts.length < 2) return commonest;
    const menu = add(add(add(document.querySelector('header'), 'p'), 'label', 'The cores moved. Show the placement in which a bare exchange takes '), 'select');
    results.placements.forEach((time, index) => add(menu, 'option', `${rounded(time)} ns (${counts[index]} figures)`));
    menu.selectedIndex = commonest;
    menu.addEventListener('change', () => drawPlots(menu.selectedIndex));
    return commonest;
  }

  showFacts();
  showFailures();
  drawPlots(offerPlacements());
})();
