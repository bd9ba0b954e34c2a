"""Errors that a user can mend. Each message names the value, the rule and the remedy."""


class BandwiseError(Exception):
    """Shown to the user as one message, without a traceback."""


class InputError(BandwiseError):
    """A file, option or name that cannot be used as given."""


class FormatError(BandwiseError):
    """A stored file that this release cannot read."""


class WriteError(BandwiseError):
    """A file that did not reach the disk whole."""

    def __str__(self) -> str:
        folder = next(each for each in self.args[0].parents if ".draft" not in str(each))
        return f"A file in {folder} could not be written whole, most likely because the disk is full. Free some room."


class QueryError(BandwiseError):
    """SQL that was refused, failed or ran past a limit."""


class FitError(BandwiseError):
    """Points that cannot determine the requested surface."""


def require_format(found: object, supported: int, what: str) -> None:
    if str(found) != str(supported):
        raise FormatError(
            f"{what} has format {found}, but this release reads format {supported}. "
            "It was left untouched; upgrade Bandwise to open it."
        )
