import json
from argparse import Namespace
from pathlib import Path

from bandwise.cli.label_options import label_reading
from bandwise.cli.printing import print_table
from bandwise.mapping.scoring import ScoreRequest, score


def run(options: Namespace) -> None:
    request = ScoreRequest(
        prediction=Path(options.prediction),
        labels=Path(options.labels),
        positive=tuple(options.positive),
        ignore=tuple(options.ignore),
        reading=label_reading(options),
        predicted_positive=options.predicted_positive,
    )
    found = score(request)
    if options.json:
        print(json.dumps(found, indent=2))
        return
    by_class, notes = found.pop("class_iou"), found.pop("notes")
    rows = [*found.items(), *((f"iou of {name}", value) for name, value in by_class.items())]
    print_table(("score", "value"), [row for row in rows if row[1] is not None])
    print(*notes, sep="\n")
