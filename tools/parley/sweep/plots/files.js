// What Node.js runs for `parley report --svg`. It leaves every plot, of every placement, in the JSON
// file that its argument names.
(async () => {
  const made = {files: [], notes: []};
  const views = Array.from({length: Math.max(results.placements.length, 1)}, (unused, placement) => plotsOf(givenChoice, placement));
  const plots = views.flatMap((view) => view.plots);
  // A plot that does not depend on the placement is in every view.
  const drawn = new Set();
  for (const plot of plots) {
    const content = JSON.stringify([plot.words, plot.entries]);
    if (drawn.has(content)) continue;
    drawn.add(content);
    made.files.push({stem: fileStemOf(plot.words), words: plot.words, svg: await svgOf(plot, plots)});
  }
  made.notes = [...new Set(views.flatMap((view) => view.notes))].map((note) => printable(note).replaceAll('\n', ' '));
  require('fs').writeFileSync(process.argv[2], JSON.stringify(made));
})().catch((cause) => {
  // Node.js would first quote the line, which may be a whole module.
  console.error(cause.stack);
  process.exitCode = 1;
});
