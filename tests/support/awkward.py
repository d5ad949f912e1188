"""Seeded columns, targets and weights that strain bins, rounded sums and float32 bounds."""

import numpy as np


def _among(rng, n, share, cells, others):
    """`cells`, with one of `others` in about this share of the rows."""
    return np.where(rng.random(n) < share, rng.choice(others, n), cells)


def _repeated(rng, n, n_values):
    return np.sort(rng.normal(size=n_values))[rng.permutation(n) % n_values]


COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n) ** 3,
    "every magnitude": lambda rng, n: rng.choice([-1, 1], n) * 10 ** rng.uniform(-300, 300, n),
    "huge offset": lambda rng, n: 1e15 + rng.integers(0, 10**6, n) / 8,
    "infinities": lambda rng, n: _among(rng, n, 0.2, rng.normal(size=n), [-np.inf, np.inf, 1.7e308]),
    "nearly constant": lambda rng, n: _among(rng, n, 0.96, rng.normal(size=n), [0.25]),
    "one bucket": lambda rng, n: _among(rng, n, 0.002, 1 + 2.0**-52 * rng.permutation(n), [-1e30, 1e30]),
    "tight clusters": lambda rng, n: 1000.0 * rng.integers(0, 12, n) + 1e-7 * rng.normal(size=n),
    "time ordered": lambda rng, n: np.arange(n) + rng.normal(size=n).cumsum(),
    "257 values": lambda rng, n: _repeated(rng, n, 257),
    "wide": lambda rng, n: _repeated(rng, n, max(257, min(n // 40, 4000))),
    "few values": lambda rng, n: np.floor(rng.random(n) ** 3 * rng.choice([2, 4, 50, 256])),
}
TARGETS = {  # Each is made from a score of about unit size.
    "plain": lambda rng, score: score,
    "noise": lambda rng, score: rng.normal(size=len(score)),
    "heavy tails": lambda rng, score: score + rng.standard_cauchy(len(score)) ** 3,
    "huge offset": lambda rng, score: 1e12 + score,
    "one outlier": lambda rng, score: np.where(np.arange(len(score)) == len(score) // 3, 1e12, score),
    "nearly constant": lambda rng, score: np.maximum(score - np.quantile(score, 0.99), 0),
    "steps of every size": lambda rng, score: np.exp(6 * score),
    "whole": lambda rng, score: np.round(score),
}
WEIGHTS = {
    "none": lambda rng, n: None,
    "mild": lambda rng, n: rng.uniform(0.5, 2, n),
    "extreme": lambda rng, n: 10 ** rng.uniform(-9, 9, n),
    "a few heavy": lambda rng, n: _among(rng, n, 0.002, np.ones(n), [1e6, 1e10]),
    "mostly zero": lambda rng, n: _among(rng, n, 0.6, rng.integers(1, 4, n), [0.0]),
    "zero or one": lambda rng, n: 1.0 * (rng.random(n) < 0.7),
}


def table(rng, n, kinds, gaps=0.0):
    """Columns of these kinds, and a score that depends on their ranks.

    The gaps of the even columns score as their lowest values do, and those of the odd ones as their highest.
    """
    X, score = np.column_stack([COLUMNS[kind](rng, n) for kind in kinds]), 0.4 * rng.normal(size=n)
    for j, x in enumerate(X.T):
        share, is_missing = np.sort(x).searchsorted(x) / n, rng.random(n) < gaps
        share[is_missing], x[is_missing] = j % 2, np.nan
        score += (2 * share - 1 + 0.5 * np.sin(rng.uniform(5, 30) * share)) / np.sqrt(len(kinds))
    return X, score


def classes(score, shares):
    """Classes in the order of the score, with about these shares of the rows."""
    ends = np.cumsum(shares) / np.sum(shares)
    return ends.searchsorted((score.argsort().argsort() + 0.5) / len(score))
