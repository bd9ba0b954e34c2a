"""The bases of values that come from files or from users, and so are checked."""

from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from bandwise.errors import InputError


class Record(BaseModel):
    """An immutable value whose fields are checked."""

    # Built on first use, so that a quick command does not pay for the types that it never meets.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def model_post_init(self, context: object, /) -> None:
        """Share the set of the fields that were given, which would be half the memory of a dataset of many chips."""
        object.__setattr__(self, "__pydantic_fields_set__", _shared(frozenset(self.__pydantic_fields_set__)))

    def __setstate__(self, state: dict[Any, Any]) -> None:
        super().__setstate__(state)
        Record.model_post_init(self, None)


@cache
def _shared(names: frozenset[str]) -> set[str]:
    return set(names)


class Settings(Record):
    """A record whose fields are keywords of the API. A bad value raises an InputError that names its keyword."""

    def __init__(self, **keywords: Any) -> None:
        try:
            super().__init__(**keywords)
        except ValidationError as error:
            first = error.errors()[0]
            keyword, rule = first["loc"][0], first["msg"]
            if first["type"] == "missing":
                raise InputError(f"`{keyword}` is needed.") from None
            raise InputError(f"{first['input']!r} cannot be used for `{keyword}`. {rule}.") from None


Checked = TypeVar("Checked", bound=Record)


def checked(kind: type[Checked], fields: Mapping[str, object], where: str) -> Checked:
    """Build a record from a file's contents, or raise an InputError that says where they are wrong."""
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"{part}: " for part in first["loc"] if isinstance(part, int) or str(part).isidentifier())
        raise InputError(f"{where}: {place}{first['msg']}. Correct it and try again.") from error
    except InputError as error:
        raise InputError(f"{where}: {error}") from error
