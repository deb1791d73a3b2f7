// Turns points into ratios to a baseline, which is a list of {axis, value}.

const baselineText = (baseline) => baseline.map(({axis, value}) => settingText(axis, value)).join(', ');

// A setting that is fixed for each label, such as a library's own variable, is part of what the
// label means. On every other axis that both have, a point and its baseline must agree.
function axesToAgreeOn(baseline) {
  const byLabel = splitBy(allFigures, [labelAxis]);
  const matters = (axis) => axis.kind === 'workload' || (axis.kind === 'setting' && byLabel.some((own) => varies(own, axis)));
  return without(axes.filter(matters), baseline.map(({axis}) => axis));
}

// Returns those that have a ratio, and adds to `notes` why the others have none.
function ratiosTo(baseline, points, notes) {
  const shared = axesToAgreeOn(baseline);
  const candidates = points.filter((point) => baseline.every(({axis, value}) => valueOf(point, axis) === value));
  return points.flatMap((point) => {
    const isEqual = (other, axis) => valueOf(other, axis) === valueOf(point, axis);
    let found = candidates.filter((other) => shared.every((axis) => isEqual(other, axis) || !allHave([point, other], axis)));
    for (const axis of axes) {
      if (found.some((other) => isEqual(other, axis))) found = found.filter((other) => isEqual(other, axis));
    }
    const ratio = found.length === 1 && ratioOf(point.figures, found[0].figures);
    if (ratio) return [{at: point.at, isLevel: point.isLevel && found[0].isLevel, ...ratio}];
    const open = axes.filter((axis) => varies(found, axis)).map(({name}) => name);
    notes.add(found.length === 0 ? 'Points are left out where the baseline has no run.' :
              found.length === 1 ? 'Points are left out where a median is not positive.' :
              `Points are left out until the baseline also names a value of ${open.join(', ')}.`);
    return [];
  });
}
