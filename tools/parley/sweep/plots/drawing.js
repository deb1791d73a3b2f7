// Has Vega draw a plot as SVG, for the page and for files alike. Users' text reaches Vega only as
// the values of signals and data, never in an expression.

// The first seven are told apart with any kind of colour vision. Shapes and dashes tell apart the rest.
const colours = ['#0072b2', '#d55e00', '#009e73', '#cc79a7', '#e69f00', '#56b4e9', '#222222',
                 '#7b3fbf', '#8c510a', '#8a9a00', '#c2004f', '#8c8c8c'];
const shapes = ['circle', 'square', 'triangle-up', 'diamond', 'triangle-down', 'cross', 'triangle-right'];
const dashes = [[1, 0], [6, 3], [2, 2], [8, 2, 2, 2], [11, 3]];

vega.scenegraph.textMetrics.width = (item, text) => textWidth(`${text ?? ''}`, item.fontSize) * (item.fontWeight === 'bold' ? 1.15 : 1);

// A series looks the same in every plot, unless there are too many for that.
function stylesOf(plot, plots) {
  const keys = [...new Set(plots.flatMap(({series}) => series.map(({key}) => key)))];
  return plot.series.map(({key}, index) => {
    const number = keys.length <= colours.length ? keys.indexOf(key) : index;
    return {colour: colours[number % colours.length], shape: shapes[number % shapes.length], dash: dashes[number % dashes.length]};
  });
}

const scaleSpec = (name, {type, domain, constant, isReversed}, range) => ({name, type, domain, constant, range, zero: false, reverse: isReversed});

function axisSpec(name, {ticks, isCategorical}, orient) {
  return {scale: name, orient, values: ticks.map(({at}) => at), tickCount: 1000, grid: !isCategorical,
          title: {signal: `${name}.title`},
          encode: {labels: {update: {
            text: {signal: `${name}.labels[indexof(${name}.positions, datum.value)]`},
            ...(orient === 'bottom' ? {} : {dy: {signal: `-7 * (length(${name}.labels[indexof(${name}.positions, datum.value)]) - 1)`}}),
          }}}};
}

function axisSignal(name, {title, ticks, length}) {
  return {name, value: {title: wrap(title, Math.max(length, 200)), positions: ticks.map(({at}) => at), labels: ticks.map(({label}) => label)}};
}

const across = (field) => ({scale: 'across', field});
const upward = (field) => ({scale: 'upward', field});
const styled = (scale) => ({scale, field: 'series'});
const markSpec = (type, data, enter) => ({type, from: {data}, aria: 'description' in enter, encode: {enter}});

function seriesSpec(plot, marks, styles) {
  const numbers = plot.series.map((each, index) => index);
  const styleScale = (name) => ({name, type: 'ordinal', domain: numbers, range: styles.map((each) => each[name])});
  const names = plot.series.map(({name}) => wrap(name, plot.x.length - 40));
  // Many bands would hide each other, and an interval belongs to one point.
  const hasBands = plot.isLine && plot.series.length <= 6 && !plot.y.reference;
  const line = {x: across('x'), y: upward('y'), stroke: styled('colour'), strokeDash: styled('dash'), strokeWidth: {value: 1.6}};
  const band = {x: across('x'), y: upward('yLow'), y2: upward('yHigh'), fill: styled('colour'), fillOpacity: {value: 0.16}};
  const bar = {stroke: styled('colour'), strokeWidth: {value: plot.isLine ? 1.2 : 2.5}, strokeOpacity: {value: 0.6}};
  const reference = {stroke: {value: '#222222'}, strokeWidth: {value: 0.8}};
  const referenceLine = (enter) => ({type: 'rule', aria: false, encode: {enter: {...reference, ...enter}}});
  const legend = {
    fill: 'colour', stroke: 'colour', shape: 'shape', orient: 'bottom', direction: 'horizontal', symbolLimit: numbers.length,
    columns: Math.max(1, Math.floor(plot.x.length / (widest(names) + 30))), columnPadding: 14, rowPadding: 4, gridAlign: 'each',
    ...(plot.legend?.title ? {title: {signal: 'legendTitle'}} : {}),
    encode: {labels: {update: {text: {signal: 'names[datum.value]'}}}},
  };
  return {
    signals: [{name: 'names', value: names}, {name: 'legendTitle', value: wrap(plot.legend?.title ?? '', plot.x.length)}],
    data: [{name: 'all', values: marks},
           {name: 'points', values: marks.filter((each) => !each.isUnmarked)},
           {name: 'wide', values: marks.filter((each) => each.xLow !== undefined)},
           {name: 'tall', values: marks.filter((each) => each.yLow !== undefined && (!hasBands || each.isAlone))}],
    scales: ['colour', 'shape', 'dash'].map(styleScale),
    legends: plot.legend ? [legend] : [],
    marks: [
      ...(plot.x.reference ? [referenceLine({x: {scale: 'across', value: 1}, y: {value: 0}, y2: {signal: 'height'}})] : []),
      ...(plot.y.reference ? [referenceLine({y: {scale: 'upward', value: 1}, x: {value: 0}, x2: {signal: 'width'}})] : []),
      ...(plot.isLine ? [{type: 'group', from: {facet: {name: 'own', data: 'all', groupby: ['series', 'stretch']}},
                          marks: [...(hasBands ? [markSpec('area', 'own', band)] : []), markSpec('line', 'own', line)]}] : []),
      markSpec('rule', 'wide', {...bar, x: across('xLow'), x2: across('xHigh'), y: upward('y')}),
      markSpec('rule', 'tall', {...bar, x: across('x'), y: upward('yLow'), y2: upward('yHigh')}),
      markSpec('symbol', 'points', {x: across('x'), y: upward('y'), fill: styled('colour'), shape: styled('shape'),
                                    size: {value: 60}, description: {field: 'description'}}),
    ],
  };
}

function heatMapSpec({colour}, marks) {
  const fill = "scale('shade', datum.value)";
  const edge = (scale, field, shift) => ({signal: `scale('${scale}', datum.${field} + ${shift})`});
  const palette = colour.reference ? {range: {scheme: 'blueorange'}} : {range: {scheme: 'viridis'}};
  return {
    signals: [axisSignal('shade', colour)],
    data: [{name: 'cells', values: marks}],
    scales: [{...scaleSpec('shade', colour), ...palette}],
    legends: [{fill: 'shade', type: 'gradient', gradientLength: colour.length - 30, title: {signal: 'shade.title'},
               values: colour.ticks.map(({at}) => at), tickCount: 1000, labelOverlap: false,
               encode: {labels: {update: {text: {signal: 'shade.labels[indexof(shade.positions, datum.value)]'}}}}}],
    marks: [
      markSpec('rect', 'cells', {x: edge('across', 'x', -0.5), x2: edge('across', 'x', 0.5), y: edge('upward', 'y', -0.5),
                                 y2: edge('upward', 'y', 0.5), fill: {signal: fill}, stroke: {value: 'white'},
                                 description: {field: 'description'}}),
      markSpec('text', 'cells', {x: across('x'), y: upward('y'), text: {field: 'label'}, fontSize: {value: 11},
                                 align: {value: 'center'}, baseline: {value: 'middle'}, dy: {signal: '-6.5 * (length(datum.label) - 1)'},
                                 fill: {signal: `luminance(${fill}) > 0.2 ? 'black' : 'white'`}}),
    ],
  };
}

// A limit of 0 keeps Vega from shortening a text.
const guideStyle = {labelFontSize: fontSize, titleFontSize: fontSize, titleFontWeight: 'normal', labelLimit: 0, titleLimit: 0,
                    titlePadding: 7, aria: false};
const font = 'Helvetica, Arial, sans-serif';

// `plots` are those that it is shown with.
async function svgOf(plot, plots) {
  const marks = plot.entries.map(({mark, row}) => (
    {...mark, description: printable(row.flatMap((cell, index) => (cell === '' ? [] : `${plot.columns[index]}: ${cell}`)).join('; '))}));
  const own = plot.colour ? heatMapSpec(plot, marks) : seriesSpec(plot, marks, stylesOf(plot, plots));
  const spec = {
    ...own,
    width: plot.x.length, height: plot.y.length, padding: 8, autosize: 'pad', background: 'white',
    title: {text: {signal: 'heading'}, ...(plot.subtitle ? {subtitle: {signal: 'subheading'}} : {}), anchor: 'start', frame: 'group', offset: 10},
    signals: [{name: 'heading', value: wrap(plot.title, plot.x.length, 14)}, {name: 'subheading', value: wrap(plot.subtitle, plot.x.length)},
              axisSignal('across', plot.x), axisSignal('upward', plot.y), ...own.signals],
    scales: [scaleSpec('across', plot.x, 'width'), scaleSpec('upward', plot.y, 'height'), ...own.scales],
    axes: [axisSpec('across', plot.x, 'bottom'), axisSpec('upward', plot.y, 'left')],
  };
  const config = {
    axis: {...guideStyle, labelFont: font, titleFont: font, labelPadding: 4, maxExtent: 10000, gridColor: '#e4e4e4'},
    legend: {...guideStyle, labelFont: font, titleFont: font, symbolSize: 70, symbolStrokeWidth: 0},
    title: {font, subtitleFont: font, fontSize: 13, subtitleFontSize: fontSize, aria: false},
    text: {font},
  };
  // The interpreter spares the page from allowing `eval`.
  const view = new vega.view.View(vega.parser.parse(spec, config, {ast: true}),
                                  {renderer: 'none', expr: vega.interpreter.expressionInterpreter});
  view.error = (cause) => { throw cause; };
  const svg = await view.toSVG();
  view.finalize();
  // A later report recognises its own files by these lines.
  return `<?xml version="1.0" encoding="UTF-8"?>\n<!-- A plot of parley report -->\n${svg}\n`;
}
