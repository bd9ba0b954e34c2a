from argparse import Namespace

from engine.store.workspace import Workspace
from engine.workflows import demo


def run(options: Namespace) -> None:
    demo.add_demo(Workspace.current())
    print(f"Added {demo.NAME}, a synthetic farm landscape. Next: bandwise sweep {demo.NAME} --steps {demo.STEPS}")
