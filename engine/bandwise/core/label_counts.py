"""How much of each part of a split is labelled."""

from bandwise.core.record import Record
from bandwise.core.text import counted


class LabelCount(Record):
    """The labelled pixels of each class in one part of a split, and their fields, where labels come as fields."""

    classes: tuple[int, ...]
    fields: int | None = None

    @property
    def pixels(self) -> int:
        """The labelled pixels of all classes."""
        return sum(self.classes)


class LabelCounts(Record):
    """The labels that train, validate and test. With folds, each part holds all of them.

    They were counted for the split and legend whose hash is `of`. If `estimated`, fields were counted in a sample.
    """

    of: str
    training: LabelCount
    validation: LabelCount
    test: LabelCount
    estimated: bool = False

    def describe(self, folds: int) -> str:
        """Give the counts as the end of a sentence."""
        if folds > 1:
            return f"{self._part(self.test, ' labelled pixels')} in {folds} folds, each tested in turn"
        held_out = f"{self._part(self.validation)} to validate and {self._part(self.test)} to test"
        return f"{self._part(self.training, ' labelled pixels')} to train, {held_out}"

    def _part(self, count: LabelCount, unit: str = "") -> str:
        if count.fields is None:
            return f"{count.pixels:,}{unit}"
        return f"{count.pixels:,}{unit} ({'about ' if self.estimated else ''}{counted(count.fields, 'field')})"
