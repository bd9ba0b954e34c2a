"""Recover from their pixels how chips without georeferencing overlap.

Landmarks with like codes are found by sorting on random subsets of their bits (locality-sensitive hashing), so the
time grows with the number of chips and not with that of their pairs. Each match votes for a shift and a turn between
two chips. One with several votes is accepted if enough of all the landmarks in the supposed overlap agree.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bandwise.core.places import IDENTITY, Transform, between
from bandwise.core.windows import Shape
from bandwise.data.landmarks import BITS, REACH, TURNS, Landmarks

# Landmarks are sorted between these many times, and as often as gives about MOST_SORTED in all.
FEWEST_SORTS, MOST_SORTS, MOST_SORTED = 12, 64, 20_000_000
# Two unrelated codes differ in about 32 bits, and in 14 or fewer about once in 100,000 times.
MOST_DIFFERENT_BITS = 14
FEWEST_VOTES, FEWEST_AGREEING, LEAST_AGREEING_SHARE = 2, 3, 0.15
# On another date few landmarks agree, but unlike those of a logo they lie all over the overlap.
FEWEST_ON_OTHER_DATE, LEAST_SPREAD = 6, 0.5
# RELATIVE[a, b] is the turn from a scene in which a landmark has turn a to one in which it has turn b.
RELATIVE = np.array([[(second.T @ first == TURNS).all((1, 2)).argmax() for second in TURNS] for first in TURNS], "u1")


class Link(NamedTuple):
    """Where one scene lies in another: its rows and columns are turned, and then shifted by half pixels."""

    source: int
    target: int
    turn: int
    down: int
    across: int

    @property
    def transform(self) -> Transform:
        """The same as an affine transform of columns and rows."""
        (e, d), (b, a) = TURNS[self.turn].tolist()
        return a, b, self.across / 2, d, e, self.down / 2


def mosaics(landmarks: Sequence[Landmarks], shapes: Sequence[Shape]) -> list[dict[int, Transform]]:
    """Group the scenes that overlap, and give each its transform to the pixels of its group's first."""
    leaders = list(range(len(landmarks)))

    def leader(scene: int) -> int:
        while leaders[scene] != scene:
            leaders[scene] = scene = leaders[leaders[scene]]
        return scene

    # For each scene, its neighbours and its transform to each.
    joined: dict[int, dict[int, Transform]] = defaultdict(dict)
    for link in _candidates(landmarks):
        first, second = leader(link.source), leader(link.target)
        if first != second and _holds(link, landmarks[link.source], landmarks[link.target], shapes[link.target]):
            leaders[max(first, second)] = min(first, second)
            joined[link.source][link.target] = link.transform
            joined[link.target][link.source] = between(IDENTITY, link.transform)
    return [_assembled(first, joined) for first in sorted(joined) if leaders[first] == first]


def _assembled(first: int, joined: dict[int, dict[int, Transform]]) -> dict[int, Transform]:
    # From the first scene's pixels to each one's.
    outwards, reached = {first: IDENTITY}, [first]
    for scene in reached:
        for other in joined[scene].keys() - outwards.keys():
            outwards[other] = between(outwards[scene], joined[other][scene])
            reached.append(other)
    return {scene: between(IDENTITY, transform) for scene, transform in outwards.items()}


def _candidates(landmarks: Sequence[Landmarks]) -> Iterator[Link]:
    """Yield the links for which several landmarks vote, those with the most votes first."""
    scenes = np.arange(len(landmarks), dtype=np.int32).repeat([len(each) for each in landmarks])

    def column(name: str) -> np.ndarray:
        return np.concatenate([each[name] for each in landmarks])

    first, second = _matches(column("code"), scenes)
    turns, rows, cols = column("turn"), column("row"), column("col")
    turn = RELATIVE[turns[first], turns[second]]
    down, across = _turned(turn, rows[first], cols[first])
    votes = scenes[first], scenes[second], turn, rows[second] - down, cols[second] - across
    keys = np.zeros(len(first), np.uint64)
    for part in votes:
        keys = _mixed(keys ^ part.astype(np.uint32))
    order = np.argsort(keys)
    keys = keys[order]
    starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
    counts = np.diff(starts, append=len(keys))
    ranked = order[starts[np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= FEWEST_VOTES)]]]
    for chunk in np.array_split(ranked, 1 + len(ranked) // 10_000):
        yield from map(Link, *(part[chunk].tolist() for part in votes))


def _matches(codes: np.ndarray, scenes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Match landmarks with the next one, in a later scene, whose code is nearly the same.

    Land that a hundred chips show thus makes a chain of a hundred matches, and not five thousand.
    """
    count, random = len(codes), np.random.default_rng(0)
    numbers, partners = np.arange(count, dtype=np.uint32), np.full(count, count, np.uint32)
    # Enough bits that few codes share them by chance, and rather the low frequencies, which compression spares.
    size, odds = count.bit_length() + 3, np.linspace(1, 0.1, BITS) ** 2
    for _ in range(min(max(MOST_SORTED // (count + 1), FEWEST_SORTS), MOST_SORTS)):
        mask = sum(1 << bit for bit in random.choice(BITS, size, replace=False, p=odds / odds.sum()).tolist())
        keyed = _mixed(codes & np.uint64(mask))
        keyed <<= np.uint64(32)
        keyed |= numbers
        keyed.sort()
        order = keyed.astype(np.uint32)
        keyed >>= np.uint64(32)
        is_alike = keyed[1:] == keyed[:-1]
        first, second = order[:-1][is_alike], order[1:][is_alike]
        is_nearer = second < partners[first]
        first, second = first[is_nearer], second[is_nearer]
        agree = _alike(codes[first], codes[second]) & (scenes[first] != scenes[second])
        partners[first[agree]] = second[agree]
    return numbers[partners < count], partners[partners < count]


def _holds(link: Link, source: Landmarks, target: Landmarks, shape: Shape) -> bool:
    """Tell whether enough of the landmarks that two scenes would share under a link are there, and alike."""
    rows, cols = _turned(link.turn, source["row"].astype(np.int64), source["col"].astype(np.int64))
    rows, cols = rows + link.down, cols + link.across
    places = (target["row"].astype(np.int64) << 32) + target["col"]
    order, wanted = np.argsort(places), (rows << 32) + cols
    nearest = order[np.searchsorted(places, wanted, sorter=order).clip(max=len(order) - 1)]
    is_there = places[nearest] == wanted
    agree = is_there & _alike(source["code"], target["code"][nearest])
    agree &= RELATIVE[source["turn"], target["turn"][nearest]] == link.turn
    inside = (np.minimum(rows, 2 * shape[0] - rows) > 2 * REACH) & (np.minimum(cols, 2 * shape[1] - cols) > 2 * REACH)
    expected = np.count_nonzero(np.where(source["is_line"], is_there, inside))
    if np.count_nonzero(agree) >= max(FEWEST_AGREEING, LEAST_AGREEING_SHARE * expected):
        return True
    peaks = agree & ~source["is_line"]
    return int(peaks.sum()) >= FEWEST_ON_OTHER_DATE and all(
        axis[peaks].std() > LEAST_SPREAD * axis[inside].std() for axis in (rows, cols)
    )


def _alike(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.bitwise_count(first ^ second) <= MOST_DIFFERENT_BITS


def _turned(turn: np.ndarray | int, rows: np.ndarray, cols: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    (a, b), (c, d) = TURNS.astype(np.int8).transpose(1, 2, 0)[..., turn]
    return a * rows + b * cols, c * rows + d * cols


def _mixed(keys: np.ndarray) -> np.ndarray:
    """Hash 64-bit keys in place, so that the low half of each depends on all of it."""
    keys ^= keys >> np.uint64(29)
    keys *= np.uint64(0x9E3779B97F4A7C15)
    keys ^= keys >> np.uint64(32)
    return keys
