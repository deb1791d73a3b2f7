#pragma once

// The files that a report is made of. The build embeds them.
namespace parley::tool::sweeps {

extern "C" const char page_markup[];       ///< page.html
extern "C" const char page_script[];       ///< page.js
extern "C" const char plotting_library[];  ///< Chart.js

}  // namespace parley::tool::sweeps
