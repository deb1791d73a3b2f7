// Debian 12 has Vega only as separate CommonJS modules. The build follows this file with a call of
// `defineVegaModule` for each, so that `vega.view` holds what vega-view exports, and so on.

const vega = {};

function defineVegaModule(name, define) {
  const exports = {};
  define(exports, {exports}, (needed) => vega[needed.replace('vega-', '')]);
  vega[name] = exports;
  if (/transforms$|encode$/.test(name)) Object.assign(vega.dataflow.transforms, exports);
}
