"""The size of the pool that training tiles stream through, and how often it is filled."""

POOL_BYTES = 1 << 30
FEWEST_STEPS_PER_POOL = 50


def capacity(bands: int, classes: int) -> int:
    """Count the pixels that the pool holds: float32 bands, and each class's cover in float16."""
    return POOL_BYTES // (4 * bands + 2 * classes)


def fills(pixels: int, capacity: int, steps: int) -> int:
    """Count the times that the pool is filled. Each tile comes several times, so that the last do not dominate."""
    pools = -(-pixels // capacity)
    return 1 if pools <= 1 else max(min(4 * pools, steps // FEWEST_STEPS_PER_POOL), 1)


def spare_bytes(pixels: float, bands: int, classes: int) -> int:
    """Return what a training set of this many pixels leaves of POOL_BYTES, which the cache of imagery may use."""
    return int(POOL_BYTES * max(1 - pixels / capacity(bands, classes), 0))
