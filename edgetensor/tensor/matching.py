"""Why a tensor does not fit a rank or a shape."""

from collections.abc import Sequence


def rank_mismatch(rank: int, wanted: int | tuple[int, int]) -> str | None:
    low, high = (wanted, wanted) if isinstance(wanted, int) else wanted
    if low <= rank <= high:
        return None
    return f"rank is {rank}, not {low if low == high else f'{low} to {high}'}"


def shape_mismatch(
    shape: Sequence[int | None], wanted: Sequence[int | None], broadcast: bool = False
) -> str | None:
    """A dynamic dimension on either side fits anything. With `broadcast`, so does a 1 in `shape`."""
    fits = len(shape) == len(wanted) and all(
        have is None or want is None or have == want or (broadcast and have == 1)
        for have, want in zip(shape, wanted, strict=True)
    )
    return None if fits else f"shape is {tuple(shape)}, not {tuple(wanted)}"
