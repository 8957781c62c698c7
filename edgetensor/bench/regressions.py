"""What got worse since a baseline, beyond the noise that was measured."""

import json

from edgetensor.bench.results import Results, Row
from edgetensor.errors import InputError

_LEAST_NOISE = 0.05  # fresh processes differ by this much even when each is steady
_ACCURACY_DROP = 0.01


def regressions(baseline: Results, current: Results) -> list[str]:
    """Rows pair up by model, target, threads, options and rate. Emulated timings are not compared."""
    before: dict[str, list[Row]] = {}
    for row in baseline.rows:
        before.setdefault(_identity(row), []).append(row)
    pairs = [
        (old, new) for new in current.rows for old in before.get(_identity(new), []) if _same_work(old, new)
    ]
    if not pairs:
        raise InputError("the baseline has no row with the same model, target, threads and input shapes")
    return [
        f"{new.model} on {new.target} with {new.threads} thread(s): {change}"
        for old, new in pairs
        if (change := _change(old, new))
    ]


def _identity(row: Row) -> str:
    return json.dumps([row.model, row.target, row.threads, row.options], sort_keys=True)


def _same_work(old: Row, new: Row) -> bool:
    return bool(old.problem or new.problem) or (old.inputs, old.rate_hz) == (new.inputs, new.rate_hz)


def _change(old: Row, new: Row) -> str | None:
    if not old.p50_ms:
        return None
    if new.p50_ms is None:
        return f"it now fails: {new.problem}"
    if old.accuracy is not None and new.accuracy is not None and old.accuracy - new.accuracy > _ACCURACY_DROP:
        return f"accuracy fell from {old.accuracy:.1%} to {new.accuracy:.1%}"
    noise = _LEAST_NOISE + (old.spread or 0) + (new.spread or 0)
    if not new.emulated and new.p50_ms > old.p50_ms * (1 + noise):
        return f"p50 rose from {old.p50_ms:.4g} to {new.p50_ms:.4g} ms, beyond the noise of {noise:.0%}"
    return None
