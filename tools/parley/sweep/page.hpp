#pragma once

// The files in plots/, which the build embeds.
namespace parley::tool::sweeps {

extern "C" const char page_markup[];   ///< page.html
extern "C" const char plots_script[];  ///< Vega and all that draws, given a constant `results`.
extern "C" const char page_script[];   ///< Follows `plots_script` in a browser,
extern "C" const char files_script[];  ///< and this follows it in Node.js.

}  // namespace parley::tool::sweeps
