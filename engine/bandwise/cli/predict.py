from argparse import Namespace

from bandwise.cli.progress import progress_bar
from bandwise.mapping.planning import PredictRequest
from bandwise.store.workspace import Workspace
from bandwise.workflows.predict import predict


def run(options: Namespace) -> None:
    given = {name: value for name, value in vars(options).items() if name in PredictRequest.model_fields}
    with progress_bar() as show:
        mapped = predict(Workspace.current(), PredictRequest(**given, gsd_m=options.gsd), show)
    for mapping in mapped:
        print(*filter(None, [mapping.note]), *(f"Wrote {path}" for path in mapping.outputs.values()), sep="\n")
