"""A random forest in flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numba
import numpy as np

from bandwise.core.parallel import by_rows, on_all_cores
from bandwise.errors import FormatError

LANES = 128
STEPS_BETWEEN_SIFTS = 4
TREES_BETWEEN_COUNTS = 6
ROWS_PER_TASK = 8192


@dataclass(frozen=True)
class Forest:
    """A trained random forest, with the nodes of all its trees in flat arrays.

    A node sends a row on to `left`, or to the node after that if its `feature` is above its `threshold`.

    A leaf is its own `left`, has an infinite threshold, and votes for `classes[vote]`.
    """

    classes: np.ndarray
    roots: np.ndarray
    left: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    vote: np.ndarray

    def __post_init__(self) -> None:
        # The compiled walk checks no index, and the arrays may come from a file.
        nodes = np.arange(len(self.left))
        onward = np.where(self.left == nodes, self.threshold == np.inf, (self.left > nodes) & (self.left < nodes[-1]))
        known = (self.vote < len(self.classes)) & (self.feature >= 0)
        if not (onward & known).all() or not np.isin(self.roots, nodes, kind="table").all():
            raise FormatError("The stored forest is damaged. Train it again.")

    @classmethod
    def fit(
        cls, table: np.ndarray, labels: np.ndarray, trees: int, bag: float, balanced: bool, seed: int, **options: object
    ) -> Self:
        """Grow a forest on all cores.

        Each tree sees the share `bag` of each class, drawn without replacement, as in Earth Engine's forest.

        `options` are those of scikit-learn's trees.
        """
        from sklearn.tree import DecisionTreeClassifier  # Here, since prediction does without scikit-learn.

        classes, indices, counts = np.unique(labels, return_inverse=True, return_counts=True)
        members = [np.flatnonzero(indices == index) for index in range(len(classes))]
        weights = counts.mean() / counts if balanced else np.ones(len(classes))
        columns = np.asfortranarray(table, np.float32)

        def grow(number: int) -> Any:
            random, drawn = np.random.default_rng([seed, number]), np.zeros(len(labels))
            for rows, weight in zip(members, weights, strict=True):
                drawn[random.choice(rows, max(round(bag * len(rows)), 1), replace=False)] = weight
            tree = DecisionTreeClassifier(random_state=random.integers(2**31), **options)
            return tree.fit(columns, indices, drawn, check_input=False).tree_

        return cls.of(classes, on_all_cores(grow, range(trees)))

    @classmethod
    def of(cls, classes: np.ndarray, trees: Sequence[Any]) -> Self:
        """Build a forest from the `tree_` of each of scikit-learn's trees."""
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        flattened = [_flatten(tree, root) for tree, root in zip(trees, roots, strict=True)]
        left, feature, threshold, vote = map(np.concatenate, zip(*flattened, strict=True))
        return cls(classes, roots, left, feature, threshold, vote)

    def first(self, trees: int) -> Self:
        """Return the forest of the first `trees` trees."""
        return replace(self, roots=self.roots[:trees])

    def scores(self, table: np.ndarray) -> np.ndarray:
        """Return each class's share of the votes, as (rows, classes)."""
        return self._votes(table, stop_early=False) / np.float32(len(self.roots))

    def predict(self, table: np.ndarray) -> np.ndarray:
        """Return each row's class, counting votes only until the leader cannot be caught."""
        return self.classes[self._votes(table, stop_early=True).argmax(1)]

    def _votes(self, table: np.ndarray, stop_early: bool) -> np.ndarray:
        if self.feature.max() >= table.shape[1]:
            raise FormatError("The stored forest reads more features than its model has. Train it again.")
        arrays = self.roots, self.left, self.feature, self.threshold, self.vote

        def count(part: np.ndarray) -> np.ndarray:
            counts = np.zeros((len(part), len(self.classes)), np.float32)
            _count_votes(part, *arrays, counts, stop_early)
            return counts

        return by_rows(count, table.astype(np.float32, copy=False), ROWS_PER_TASK)


def _flatten(tree: Any, root: int) -> tuple[np.ndarray, ...]:
    """Return a tree's `left`, `feature`, `threshold` and `vote`, with each node's two children side by side."""
    splits = tree.children_left >= 0
    order = np.append(0, np.column_stack([tree.children_left, tree.children_right])[splits])
    place = root + np.argsort(order)
    left = place[np.where(splits, tree.children_left, np.arange(len(order)))]
    # Rounded down, so that a float32 is above it exactly when it is above the float64.
    threshold = tree.threshold.astype(np.float32)
    threshold = np.where(threshold > tree.threshold, np.nextafter(threshold, -np.inf), threshold)
    return (
        left[order].astype(np.uint32),
        (tree.feature * splits)[order].astype(np.uint32),
        np.where(splits, threshold, np.inf)[order],
        tree.value[order, 0].argmax(1).astype(np.uint8),
    )


@numba.njit(nogil=True, cache=True)
def _still_open(counts: np.ndarray, rows: np.ndarray, trees_left: int) -> int:
    """Move to the front the rows whose leading class can still be caught, and return their number."""
    remaining = 0
    for row in rows:
        first, second = np.float32(0), np.float32(0)
        for index in range(counts.shape[1]):
            first, second = max(first, counts[row, index]), max(second, min(first, counts[row, index]))
        rows[remaining] = row
        remaining += int(first - second <= trees_left)
    return remaining


@numba.njit("void(f4[:, :], i8[::1], u4[::1], u4[::1], f4[::1], u1[::1], f4[:, ::1], b1)", nogil=True, cache=True)
def _count_votes(
    table: np.ndarray,
    roots: np.ndarray,
    left: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    vote: np.ndarray,
    counts: np.ndarray,
    stop_early: bool,
) -> None:
    """Add each tree's vote for each row to `counts`.

    Many rows descend a tree together, without branches, so that their reads from memory overlap.

    Indices are unsigned, which spares numba's check for negative ones.
    """
    block = np.zeros((table.shape[1], LANES), np.float32)
    nodes, lanes, leaves = np.empty(LANES, np.uint32), np.empty(LANES, np.uint32), np.empty(LANES, np.uint32)
    for first in range(0, len(table), LANES):
        rows, found = np.arange(min(LANES, len(table) - first)).astype(np.uint32), counts[first:]
        for column in range(table.shape[1]):
            for lane in range(len(rows)):
                block[column, lane] = table[first + lane, column]
        for tree in range(len(roots)):
            if stop_early and 2 * tree > len(roots) and tree % TREES_BETWEEN_COUNTS == 0:
                rows = rows[: _still_open(found, rows, len(roots) - tree)]
            for slot in range(len(rows)):
                nodes[slot], lanes[slot] = roots[tree], rows[slot]
            moving = np.uint64(len(rows))
            while moving:
                for _ in range(STEPS_BETWEEN_SIFTS):
                    for place in range(moving):
                        node = nodes[place]
                        nodes[place] = left[node] + np.uint32(block[feature[node], lanes[place]] > threshold[node])
                remaining = np.uint64(0)
                for place in range(moving):
                    node, row = nodes[place], lanes[place]
                    leaves[row], nodes[remaining], lanes[remaining] = node, node, row
                    remaining += np.uint64(left[node] != node)
                moving = remaining
            for slot in range(len(rows)):
                found[rows[slot], vote[leaves[rows[slot]]]] += 1
