"""Choose the test and validation ground. The choice depends on where labels are, never on what they say."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from bandwise.core.windows import Window
from bandwise.errors import InputError

METHODS = {
    "blocks": "squares spread evenly over all scenes",
    "scenes": "whole scenes",
    "quadrant": "the first quadrant of each scene (north-west when north is up), as in Cheng et al. (2026)",
}
TEST_SHARE = 0.2
VALIDATION_SHARE = 0.125
FEWEST_BLOCKS = 16
MOST_BLOCKS = 1024
PREFERRED_SIDE = 256
SMALLEST_SIDE = 16


class Block(NamedTuple):
    scene: int
    window: Window
    labelled: int


def block_side(pixels: int) -> int:
    side = PREFERRED_SIDE
    while pixels < FEWEST_BLOCKS * side**2 and side > SMALLEST_SIDE:
        side //= 2
    while pixels > MOST_BLOCKS * side**2:
        side *= 2
    return side


def gap_for(side: int) -> int:
    return min(max(8, side // 16), 32)


def hold_out(blocks: Sequence[Block], share: float, side: int) -> list[Block]:
    """Blocks spread evenly over the ground, with about `share` of the labelled pixels."""
    wanted = share * sum(block.labelled for block in blocks)
    chosen, held = [], 0
    for block in sorted((block for block in blocks if block.labelled), key=lambda block: _rank(block, side)):
        if held and held + block.labelled / 2 > wanted:
            break
        chosen.append(block)
        held += block.labelled
    return sorted(chosen)


def test_ground(method: str, wholes: Sequence[Window], blocks: Sequence[Block], side: int) -> list[Block]:
    if method == "blocks":
        return hold_out(blocks, TEST_SHARE, side)
    if method == "quadrant":
        return [
            Block(scene, Window(0, 0, whole.height // 2, whole.width // 2), 0) for scene, whole in enumerate(wholes)
        ]
    if len(wholes) < 2:
        raise InputError("A split by scene needs two scenes or more. Split by blocks or by quadrant.")
    labelled = Counter[int]()
    for block in blocks:
        labelled[block.scene] += block.labelled
    return hold_out([Block(scene, whole, labelled[scene]) for scene, whole in enumerate(wholes)], TEST_SHARE, side)


def validation_ground(blocks: Sequence[Block], test: Sequence[Block], side: int) -> list[Block]:
    tested = defaultdict(list)
    for block in test:
        tested[block.scene].append(block.window)
    free = [block for block in blocks if not any(block.window.intersect(other).area for other in tested[block.scene])]
    return hold_out(free, VALIDATION_SHARE, side)


def _rank(block: Block, side: int) -> float:
    """A low-discrepancy sequence (the plastic and golden ratios), in which close ranks lie far apart."""
    row, col = block.window.row // side, block.window.col // side
    return math.fmod(0.5 + 0.7548776662 * row + 0.5698402910 * col + 0.6180339887 * block.scene, 1)
