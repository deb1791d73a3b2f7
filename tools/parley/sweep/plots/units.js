// Reads values such as "10us" as quantities, and writes numbers in units that fit.

const timeUnits = [['ns', 1e-9], ['µs', 1e-6], ['ms', 1e-3], ['s', 1]];
const byteUnits = ['B', 'KiB', 'MiB', 'GiB', 'TiB'].map((name, power) => [name, 1024 ** power]);
const decimalUnits = (base) => ['', 'k', 'M', 'G', 'T'].map((prefix, power) => [prefix + base, 1000 ** power]);
const unitFamilies = [timeUnits, byteUnits, decimalUnits('B/s'), byteUnits.map(([name, size]) => [`${name}/s`, size])];
const secondsIn = new Map([...timeUnits, ['us', 1e-6], ['μs', 1e-6], ['min', 60], ['h', 3600]]);

function numberText(value, digits = 3) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-5)) return Number(value.toPrecision(digits)).toExponential();
  return Number(value.toPrecision(digits)).toLocaleString('en', {maximumFractionDigits: 20}).replace('-', '−');
}

function largestUnit(family, amount) {
  return family.findLast(([, size]) => Math.abs(amount) >= size * (1 - 1e-9)) ?? family[0];
}

// The unit in which `typical` has one to three digits, and what to multiply by.
function fittingUnit(unit, typical) {
  const spelt = unit.replace(/^[uμ]s$/, 'µs');
  const family = unitFamilies.find((each) => each.some(([name]) => name === spelt));
  if (!family || typical === 0) {
    const [word, size] = largestUnit([['', 1], ['million ', 1e6], ['billion ', 1e9]], typical);
    return {name: word + spelt, factor: 1 / size};
  }
  const given = family.find(([name]) => name === spelt)[1];
  const [name, size] = largestUnit(family, typical * given);
  return {name, factor: given / size};
}

function amountText(value, unit, digits = 3) {
  const {name, factor} = fittingUnit(unit, value);
  return `${numberText(value * factor, digits)} ${name}`.trim();
}

// Exact, so that two sizes never read the same.
function sizeText(bytes) {
  const [name, size] = byteUnits.findLast(([, each]) => bytes >= each && (4 * bytes) % each === 0) ?? byteUnits[0];
  return `${numberText(bytes / size, 15)} ${name}`;
}

// A value of an axis: its text in plots and, if it is a quantity, its amount and what that measures.
function readValue(text, isSize) {
  const [, digits, unit] = /^\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)\s*(\S*)\s*$/i.exec(text) ?? [];
  if (digits === undefined) return {text: text.trim() === '' ? `"${text}"` : text};
  const number = Number(digits);
  if (secondsIn.has(unit)) {
    const amount = number * secondsIn.get(unit);
    return {text: amountText(amount, 's', 12), amount, measures: 'time'};
  }
  const [spelt, prefix, suffix] = /^([kmgt]?)(i?b)?$/i.exec(unit) ?? [];
  if (spelt === undefined) return {text, amount: number, measures: unit};
  const amount = number * 1024 ** (prefix ? 'kmgt'.indexOf(prefix.toLowerCase()) + 1 : 0);
  return {text: isSize || suffix ? sizeText(amount) : text, amount, measures: ''};
}

// Zero needs no unit.
function areQuantities(values) {
  return values.every((each) => each.amount !== undefined) &&
         new Set(values.filter((each) => each.amount !== 0).map((each) => each.measures)).size <= 1;
}
