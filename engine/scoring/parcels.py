"""Predicted parcels against true ones."""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from engine.core.windows import Window
from engine.scoring.objects import Objects, Pieces


@dataclass(frozen=True)
class Parcels:
    """`overlaps` counts the pixels that each predicted parcel (rows) shares with each true one."""

    predicted: Objects
    true: Objects
    overlaps: sparse.csr_array

    def errors(self, by_centre: bool = False) -> np.ndarray:
        """Over-, under- and total classification error of each predicted parcel: (3, parcels), Lu et al. (2024).

        A parcel is matched with the true one that it overlaps most, and the smallest of those if they tie. With
        `by_centre`, as in the authors' code, it is matched with the one whose centroid is nearest.
        """
        shared, true_area = self._nearest() if by_centre else self._most_overlapped()
        over, under = 1 - shared / true_area, 1 - shared / self.predicted.areas
        return np.stack([over, under, np.sqrt((over**2 + under**2) / 2)])

    def _most_overlapped(self) -> tuple[np.ndarray, np.ndarray]:
        pairs = self.overlaps.tocoo()
        order = np.lexsort((self.true.areas[pairs.col], -pairs.data, pairs.row))
        best = order[np.unique(pairs.row[order], return_index=True)[1]]
        shared, true_area = np.zeros(len(self.predicted.areas)), np.ones(len(self.predicted.areas))
        shared[pairs.row[best]], true_area[pairs.row[best]] = pairs.data[best], self.true.areas[pairs.col[best]]
        return shared, true_area

    def _nearest(self) -> tuple[np.ndarray, np.ndarray]:
        from scipy.spatial import KDTree  # Here, since only this option needs it.

        if not (len(self.true.areas) and len(self.predicted.areas)):
            return self._most_overlapped()
        true, predicted = (np.column_stack([each.centres, 1e9 * each.scenes]) for each in (self.true, self.predicted))
        _, nearest = KDTree(true).query(predicted)
        return self.overlaps[np.arange(len(nearest)), nearest], self.true.areas[nearest]


@dataclass
class ParcelMatcher:
    predicted: Pieces = field(default_factory=Pieces)
    true: Pieces = field(default_factory=Pieces)
    pairs: list[np.ndarray] = field(default_factory=list)

    def add(self, scene: int, window: Window, truth: np.ndarray, predicted: np.ndarray) -> None:
        ours, theirs = self.predicted.add(scene, window, predicted), self.true.add(scene, window, truth)
        both = truth & predicted
        # A piece of the overlap lies in one parcel of each, so runs of equal pairs shrink what must be sorted.
        keys = ours[both].astype(np.int64) << 32 | theirs[both]
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        distinct, index = np.unique(keys[starts], return_inverse=True)
        pixels = np.bincount(index, np.diff(starts, append=len(keys)), len(distinct)).astype(np.int64)
        self.pairs.append(np.stack([distinct >> 32, distinct & 0xFFFFFFFF, pixels]))

    def finish(self) -> Parcels:
        predicted, true = self.predicted.join(), self.true.join()
        ours, theirs, pixels = np.concatenate(self.pairs, axis=1)
        shape = len(predicted.areas), len(true.areas)
        return Parcels(
            predicted, true, sparse.csr_array((pixels, (predicted.of_piece[ours], true.of_piece[theirs])), shape)
        )
