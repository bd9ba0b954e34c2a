import shlex
from argparse import Namespace

from bandwise.cli.label_options import label_reading
from bandwise.cli.printing import print_table
from bandwise.store import datasets
from bandwise.store.workspace import Workspace
from bandwise.workflows.add import add
from bandwise.workflows.add_inspection import AddRequest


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
