import json
from argparse import Namespace

from bandwise.analysis import iso_iou
from bandwise.analysis.audit import audit
from bandwise.analysis.planning.transfer import transfer
from bandwise.analysis.surface import MEANINGS
from bandwise.cli.printing import print_rows, print_table
from bandwise.store.workspace import Workspace
from bandwise.workflows.choose_sweep import choose_sweep, describe


def run(options: Namespace) -> None:
    workspace = Workspace.current()
    sweep = choose_sweep(workspace, options.dataset, options.model, options.sweep)
    evidence = iso_iou.gather(workspace, sweep, options.score)
    fit, checked = evidence.fit(options.method), audit(workspace, sweep)
    other = options.transfer and choose_sweep(workspace, options.transfer, sweep["model"])
    carried = other and transfer(fit, iso_iou.gather(workspace, other, options.score))
    if options.json:
        print(
            json.dumps(
                {
                    **iso_iou.summary(evidence, fit, options.target),
                    "audit": checked and str(checked),
                    "transfer": carried and carried.rows,
                },
                indent=2,
            )
        )
        return
    print(f"Sweep: {describe(sweep)}\nScore: {evidence.convention}\nMethod: {fit.method}, {len(fit.points)} points\n")
    terms = [(term, value, *fit.intervals.get(term, (None, None)), MEANINGS[term]) for term, value in fit.terms.items()]
    print_table(("term", "value", "95 % low", "95 % high", "meaning"), terms, decimals=3)
    print(f"\n{fit.quality}\nIntervals: {evidence.basis}\nBands that one halving is worth: {fit.bands_per_halving()}")
    for level in fit.levels if options.target is not None else ():
        print(f"Bands needed for {options.target:g} at level {level:g}: {fit.bands_needed(options.target, level)}")
    if carried:
        print_rows(f"Carried to {describe(other)}\n{carried}", carried.rows)
    for remark in filter(None, (checked, sweep["note"], sweep["citation"])):
        print(remark)
