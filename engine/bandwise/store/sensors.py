"""The shipped catalogue of sensors, overlaid with the user's own sensors and prices."""

import re
from pathlib import Path

from bandwise import analysis
from bandwise.core.files import write_whole
from bandwise.core.record import checked
from bandwise.core.sensors import Sensor
from bandwise.errors import InputError, require_format
from bandwise.store import toml_files
from bandwise.store.workspace import Workspace

FORMAT = 1
SHIPPED = Path(analysis.__file__).with_name("sensors.toml")


def path_of(workspace: Workspace) -> Path:
    return workspace.root / "sensors.toml"


def load(workspace: Workspace) -> list[Sensor]:
    return _combine(_entries(path_of(workspace)), path_of(workspace))


def update(workspace: Workspace, name: str, changes: dict[str, object]) -> None:
    """Adds the sensor if it is new. A change to None takes the key away."""
    path = path_of(workspace)
    with workspace.lock("sensors"):
        own = _entries(path)
        own[name] = {
            key: value for key, value in {"name": name, **own.get(name, {}), **changes}.items() if value is not None
        }
        _combine(own, path)
        tables = [toml_files.table("[[sensor]]", entry) for entry in own.values()]
        write_whole(
            path,
            "\n".join(
                [
                    toml_files.table(f"# The keys are explained in {SHIPPED.name} of Bandwise.", {"format": FORMAT}),
                    *tables,
                ]
            ),
        )


def add(workspace: Workspace, name: str, bands: str, pixel_m: float | None, revisit_days: float | None) -> None:
    """`bands` lists wavelengths or names, separated by commas."""
    if name in (sensor.name for sensor in load(workspace)):
        raise InputError(
            f"There is a sensor named '{name}' already. Choose another name, or edit {path_of(workspace)}."
        )
    listed = [float(part) if re.fullmatch(r"\d+(\.\d+)?", part) else part for part in re.findall(r"[^\s,;]+", bands)]
    update(workspace, name, {"bands": listed, "pixel_m": pixel_m, "revisit_days": revisit_days})


def _combine(own: dict[str, dict], path: Path) -> list[Sensor]:
    shipped = _entries(SHIPPED)
    return [
        checked(Sensor, {**shipped.get(name, {}), **own.get(name, {})}, f"{path}: {name}")
        for name in {**shipped, **own}
    ]


def _entries(path: Path) -> dict[str, dict]:
    fields = toml_files.parse(path, path.read_bytes()) if path.exists() else {}
    require_format(fields.pop("format", FORMAT), FORMAT, str(path))
    entries = fields.pop("sensor", [])
    if (
        fields
        or not isinstance(entries, list)
        or not all(isinstance(each, dict) and isinstance(each.get("name"), str) for each in entries)
    ):
        raise InputError(f"{path} must hold only [[sensor]] tables, each with a name. Mend it there.")
    if len(by_name := {entry["name"]: entry for entry in entries}) < len(entries):
        raise InputError(f"{path} names a sensor twice. Merge the two entries.")
    return by_name
