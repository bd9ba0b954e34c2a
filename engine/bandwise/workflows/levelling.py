"""When doubling a run's budget has stopped paying."""

from collections.abc import Sequence

LEVELLED_GAIN = 0.5
MOST_DOUBLINGS = 4


def is_level(validation: Sequence[float]) -> bool:
    """`validation` holds the score at the first budget and after each doubling."""
    return len(validation) > 1 and validation[-1] - validation[-2] <= LEVELLED_GAIN


def is_finished(validation: Sequence[float]) -> bool:
    return is_level(validation) or len(validation) > MOST_DOUBLINGS
