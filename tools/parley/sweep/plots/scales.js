// Chooses the range, the ticks and the unit of a plot's axes.

const fontSize = 12;
const plotWidth = 420;
const plotHeight = 250;
const linearScale = vega.scale.scale('linear');

// A file is shown in whatever font its reader has, so this allows for a wide one.
function textWidth(text, size = fontSize) {
  const widthOf = (letter) => (/[ijl.,:;' |]/.test(letter) ? 0.34 : /[frtI()[\]!/-]/.test(letter) ? 0.42 :
                               /[mwMW%@]/.test(letter) ? 1 : /[a-z0-9_µ"$]/.test(letter) ? 0.64 :
                               /[ -~−]/.test(letter) ? 0.84 : letter.length > 1 ? 1.3 : 1.1);
  return size * [...text].reduce((sum, letter) => sum + widthOf(letter), 0);
}

// XML has no way to write control characters.
const printable = (text) => text.replace(/[\t\r]/g, ' ').replace(/[\0-\x09\x0b-\x1f\ufffe\uffff]/g, '\ufffd');

// Breaks lines after spaces and punctuation, and elsewhere only if it must.
function wrap(text, width, size = fontSize) {
  return printable(text).split('\n').flatMap((paragraph) => {
    const words = paragraph.split(/(?<=, )/)
        .flatMap((part) => (textWidth(part, size) > width ? part.split(/(?<=[ =_/]|[.-](?=\D))/) : [part]))
        .flatMap((word) => (textWidth(word, size) > width ? [...word] : [word]));
    const lines = [''];
    for (const word of words) {
      if (textWidth((lines.at(-1) + word).trimEnd(), size) > width) lines.push('');
      lines[lines.length - 1] += word;
    }
    return lines.map((line) => line.trim());
  });
}

const widest = (labels) => most(labels.flat().map((line) => textWidth(line)));
const extremesOf = (points) => points.flatMap(({value, low, high}) => [value, low ?? value, high ?? value]);

// Linear up to about `typical` on both sides of 0, and logarithmic beyond.
function symmetricLogScale(low, high, typical, factor) {
  const constant = 10 ** Math.round(Math.log10(typical / 3));
  const side = (extreme) => {
    const decades = extreme > 0 ? Math.max(0, Math.ceil(Math.log10(extreme / constant))) + 1 : 0;
    return Array.from({length: decades}, (unused, power) => constant * 10 ** power);
  };
  const values = [...side(-low).reverse().map((each) => -each), 0, ...side(high)];
  const stride = Math.ceil(values.length / 8);
  const labelled = values.filter((at, index) => (index - values.indexOf(0)) % stride === 0);
  return {type: 'symlog', constant: constant / 3, domain: [values[0], values.at(-1)],
          ticks: labelled.map((at) => ({at, label: [numberText(at * factor)]}))};
}

// Logarithmic where the values span more than a factor of 30, or a few would flatten the others.
function valueScale(name, unit, points, length) {
  const [low, high] = [least(extremesOf(points)), most(extremesOf(points))];
  const isWide = low > 0 && high > 30 * low;
  const fitted = fittingUnit(unit, isWide ? low : Math.max(high, -low));
  const title = fitted.name ? `${name} (${fitted.name})` : name;
  const sizes = points.map(({value}) => Math.abs(value)).sort((left, right) => left - right);
  const typical = sizes[Math.floor(0.75 * (sizes.length - 1))];
  if (low <= 0 && typical > 0 && Math.max(high, -low) > 15 * typical) {
    return {title, length, ...symmetricLogScale(low, high, typical, fitted.factor)};
  }
  if (!isWide) {
    const range = [Math.min(low, 0), Math.max(high, 0) || (low < 0 ? 0 : 1)];
    const scale = linearScale().domain(range.map((each) => each * fitted.factor)).nice(5);
    return {title, length, type: 'linear', domain: scale.domain().map((each) => each / fitted.factor),
            ticks: scale.ticks(5).map((each) => ({at: each / fitted.factor, label: [numberText(each, 6)]}))};
  }
  const [first, last] = [Math.floor(Math.log10(low)), Math.ceil(Math.log10(high))];
  const stride = Math.ceil((last - first) / 6);
  const decades = Array.from({length: Math.floor((last - first) / stride) + 1}, (unused, index) => 10 ** (first + index * stride));
  const hasOwnUnits = secondsIn.has(unit) || /^[kMGT]?B\/s$/.test(unit);
  return {title: hasOwnUnits ? name : title, length, type: 'log', domain: [10 ** first, 10 ** last],
          ticks: decades.map((at) => ({at, label: [hasOwnUnits ? amountText(at, unit) : numberText(at * fitted.factor)]}))};
}

// Logarithmic, so that half and double are equally far from 1.
function ratioScale(title, points, length) {
  const domain = [Math.min(least(extremesOf(points)), 0.99) ** 1.08, Math.max(most(extremesOf(points)), 1.01) ** 1.08];
  const span = Math.log10(domain[1] / domain[0]);
  const decades = Array.from({length: 61}, (unused, index) => 10 ** ((index - 30) * Math.ceil(span / 6)));
  const multiples = span < 1.3 ? [1, 1.5, 2, 3, 5, 7] : span < 2.5 ? [1, 2, 5] : [1];
  const values = span < 0.6 ? linearScale().domain(domain).ticks(5) :
                 decades.flatMap((decade) => multiples.map((each) => each * decade));
  const ticks = values.filter((at) => at >= domain[0] && at <= domain[1]).map((at) => ({at, label: [numberText(at, 6)]}));
  return {title, length, type: 'log', domain, ticks, reference: 1};
}

// A tick at each value of an axis of quantities, with a label wherever there is room for one.
function quantityScale(axis, values) {
  const amounts = values.map(({amount}) => amount);
  const positive = amounts.filter((each) => each > 0);
  const isWide = amounts[0] >= 0 && positive.length > 1 && (axis === sizeAxis || positive.at(-1) >= 16 * positive[0]);
  const logs = positive.map(Math.log2);
  const zero = logs[0] - (logs.at(-1) - logs[0]) / (logs.length - 1);
  const positions = isWide ? amounts.map((each) => (each > 0 ? Math.log2(each) : zero)) : amounts;
  const margin = (positions.at(-1) - positions[0]) * 0.04 || 1;
  const domain = [positions[0] - margin, positions.at(-1) + margin];
  let taken = -Infinity;
  const ticks = values.map(({text}, index) => {
    const middle = plotWidth * (positions[index] - domain[0]) / (domain[1] - domain[0]);
    const fits = middle - textWidth(text) / 2 >= taken;
    if (fits) taken = middle + textWidth(text) / 2 + 6;
    return {at: positions[index], label: [fits ? printable(text) : '']};
  });
  return {title: axis.name, length: plotWidth, type: 'linear', domain, ticks};
}

// Equal steps, each at least `room` long, and long enough for its label.
function categoryScale(title, names, {isVertical, room, length}) {
  const labels = names.map((name) => wrap(name, isVertical ? 260 : Math.max(110, length / names.length - 10)));
  const step = Math.max(room, isVertical ? 14 * most(labels.map((each) => each.length)) + 10 : widest(labels) + 10);
  return {title, length: Math.max(length, step * names.length), type: 'linear', isCategorical: true,
          domain: [-0.5, names.length - 0.5], ticks: labels.map((label, at) => ({at, label}))};
}
