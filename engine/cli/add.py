import shlex
from argparse import Namespace

from engine.cli.label_options import label_reading
from engine.cli.printing import print_table
from engine.store import datasets
from engine.store.workspace import Workspace
from engine.workflows.add import add
from engine.workflows.add_inspection import AddRequest


def run(options: Namespace) -> None:
    workspace = Workspace.current()
    request = AddRequest(
        name=options.name,
        images=tuple(options.images),
        labels=tuple(options.labels),
        bands=options.bands,
        positive=tuple(options.positive),
        ignore=tuple(options.ignore),
        reading=label_reading(options),
        split=options.split,
        gsd_m=options.gsd,
        test=tuple(options.test),
        pansharpened=options.pansharpened,
    )
    added = add(workspace, request, options.replace)
    print(f"Added {added.dataset.name}: {added.dataset.summary}")
    print_table(("label value", "role", "share %"), added.classes)
    for note in added.notes:
        print(note)
    print(f"Its file is {datasets.path_of(workspace, options.name)}")
    print(f"Next: bandwise sweep {shlex.quote(options.name)}")
