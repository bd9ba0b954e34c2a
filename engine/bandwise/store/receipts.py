"""What each output was made of, so that a command that is repeated can tell its own finished files from any others."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from bandwise.core.files import check_outputs, file_hash, file_stamp, short_hash, write_whole
from bandwise.core.record import Record
from bandwise.core.requests import PredictRequest
from bandwise.errors import BandwiseError
from bandwise.store.previews import Map
from bandwise.store.workspace import Store


class Written(Record):
    """A file as it was written."""

    path: Path
    size: int
    modified_ns: int
    sha256: str

    @property
    def is_current(self) -> bool:
        """Whether it is still so."""
        if not self.path.is_file() or not (stamp := file_stamp(self.path)) or stamp[1] != self.size:
            return False
        return stamp[0] == self.modified_ns or file_hash(self.path) == self.sha256

    @property
    def is_cut(self) -> bool:
        """Whether it is gone or shorter. A GIS that adds overviews makes it longer."""
        return not self.path.is_file() or self.path.stat().st_size < self.size


class Receipt(Record):
    """Files that were written together, and a hash of all that they were `made_of`.

    That of a map also has its description, its request, and the name of its preview's folder. The last one of a
    command is `closed` when that has ended, so that there is nothing to carry on.
    """

    made_of: str
    files: tuple[Written, ...] = ()
    map: Map | None = None
    request: PredictRequest | None = None
    preview: str | None = None
    closed: bool = False

    def holds(self, path: Path) -> bool:
        """Tell whether the file at a path is one of these, unchanged."""
        return any(each.path == path.resolve() and each.is_current for each in self.files)

    def check(self, outputs: Sequence[Path], overwrite: bool = False) -> None:
        """Refuse outputs that cannot be written, or that would replace unasked anything but these files."""
        check_outputs(outputs, (), overwrite=True)
        check_outputs([path for path in outputs if path.exists() and not self.holds(path)], (), overwrite)


def of_output(store: Store, first_output: Path) -> Receipt | None:
    """Return the receipt of the outputs that begin with this one, whatever they were made of."""
    return read(_path(store, first_output))


def find(store: Store, first_output: Path, made_of: str) -> Receipt:
    """Return the receipt of earlier outputs that were made of the same, or else one without files."""
    found = of_output(store, first_output)
    return found if found and found.made_of == made_of else Receipt(made_of=made_of)


def write(store: Store, receipt: Receipt, drafts: Mapping[Path, Path]) -> None:
    """Add to a receipt the drafts that are about to become these outputs, and store it.

    It comes before they do, so that a kill leaves no output without one.
    """
    files = [each for each in receipt.files if each.is_current]
    for output, draft in drafts.items():
        status = draft.stat()
        files.append(
            Written(path=output.resolve(), size=status.st_size, modified_ns=status.st_mtime_ns, sha256=file_hash(draft))
        )
    latest = {(each.path, each.sha256): each for each in files}
    text = receipt.model_copy(update={"files": tuple(latest.values()), "closed": False}).model_dump_json()
    write_whole(_path(store, next(iter(drafts))), text)


def close(store: Store, first_output: Path) -> None:
    """Note that the command whose last files begin with this one has ended."""
    if receipt := read(path := _path(store, first_output)):
        write_whole(path, receipt.model_copy(update={"closed": True}).model_dump_json())


def paths(store: Store) -> Iterator[Path]:
    """List the receipts' files."""
    return store.folder("receipts").glob("*/*.json")


def read(path: Path) -> Receipt | None:
    """Read a receipt, if it is there and sound."""
    with suppress(FileNotFoundError, ValidationError, BandwiseError):
        return Receipt.model_validate_json(path.read_bytes())
    return None


def _path(store: Store, first_output: Path) -> Path:
    name = short_hash(str(first_output.resolve()))
    # In many small folders, since each write lists its own.
    return store.folder("receipts") / name[:2] / f"{name}.json"
