"""The base of values that are read from files, and so are checked."""

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from bandwise.errors import InputError


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


Checked = TypeVar("Checked", bound=Record)


def checked(kind: type[Checked], fields: dict[str, Any], where: str) -> Checked:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"{part}: " for part in first["loc"] if isinstance(part, int) or str(part).isidentifier())
        raise InputError(f"{where}: {place}{first['msg']}. Mend it and try again.") from error
