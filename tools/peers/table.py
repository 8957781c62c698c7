"""Racing, and printing the outcome as Markdown."""

import statistics

import numpy as np

from edgetensor.bench.racing import race


def timed(*runners, rounds=9, turn=0.04):
    """Median microseconds for each, from interleaved rounds."""
    return [seconds * 1e6 for seconds in race(runners, rounds=rounds, turn=turn)]


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(_text, cells)) + " |", flush=True)


def ratio(peer, ours):
    return f"{peer / ours:.2f}x"


def mean_ratio(ratios):
    return f"{statistics.geometric_mean(ratios):.2f}x"


def decibels(expected, actual):
    """The worst output's signal-to-noise."""
    worst = np.inf
    for ours, theirs in zip(expected, actual, strict=True):
        ours, theirs = (np.asarray(side, np.float64).ravel() for side in (ours, theirs))
        if noise := np.square(ours - theirs).sum():
            worst = min(worst, 10 * np.log10(np.square(ours).sum() / noise + 1e-30))
    return worst


def check_same(what, expected, actual, least_db=20):
    if (found := decibels(expected, actual)) < least_db:
        raise SystemExit(f"{what}: the two sides differ ({found:.1f} dB), so their times mean nothing")


def _text(cell):
    return (f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:.3g}") if isinstance(cell, float) else str(cell)
