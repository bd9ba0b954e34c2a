from argparse import Namespace

from bandwise.demo import farm
from bandwise.store.workspace import Workspace


def run(options: Namespace) -> None:
    farm.add_demo(Workspace.current())
    print(f"Added {farm.NAME}, a synthetic farm landscape. Next: bandwise sweep {farm.NAME} --steps {farm.STEPS}")
