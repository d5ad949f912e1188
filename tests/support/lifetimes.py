"""Censored tables, and the textbook estimators written as plain loops."""

import numpy as np
import pandas as pd
from scipy.special import xlogy


def censored(n=300, seed=0):
    """A frame with levels and gaps, and its events and times. Many times tie, and some are 0."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"age": rng.normal(60, 10, n).round(), "ward": rng.choice(list("abcd"), n), "noise": rng.random(n)}
    )
    hazard = np.exp((X["age"] - 60) / 10 + X["ward"].isin(["a", "c"])).to_numpy()
    event, censoring = rng.exponential(20 / hazard), rng.exponential(30, n)
    y = pd.DataFrame({"died": event <= censoring, "days": np.minimum(event, censoring).round()})
    return X.mask(rng.random(X.shape) < 0.05), y


def weights_for(y, weighting):
    rng = np.random.default_rng(1)
    return {"none": None, "counts": rng.integers(0, 4, len(y)), "real": rng.uniform(0.1, 3, len(y))}[
        weighting
    ]


def _steps(y, weights):
    """Each time of an event, with the share of those at risk who had it."""
    died, days = y["died"].to_numpy(), y["days"].to_numpy()
    weights = np.ones(len(y)) if weights is None else np.asarray(weights)
    return [
        (day, weights[died & (days == day)].sum() / weights[days >= day].sum())
        for day in sorted(set(days[died & (weights > 0)]))
    ]


def kaplan_meier(y, times, weights=None):
    steps = _steps(y, weights)
    return np.array([np.prod([1 - share for day, share in steps if day <= time]) for time in times])


def nelson_aalen(y, times, weights=None):
    steps = _steps(y, weights)
    return np.array([sum(share for day, share in steps if day <= time) for time in times], float)


def median(y, weights=None):
    days = np.sort(y["days"].unique())
    return min(days[kaplan_meier(y, days, weights) <= 0.5 + 1e-12], default=np.inf)


def concordance(y, risks, weights=None):
    died, days = y["died"].to_numpy(), y["days"].to_numpy()
    weights = np.ones(len(y)) if weights is None else weights
    is_first = died[:, None] & ((days[:, None] < days) | ((days[:, None] == days) & ~died))
    pairs = np.outer(weights, weights) * is_first
    return (pairs * (np.sign(risks[:, None] - risks) + 1) / 2).sum() / pairs.sum()


def gain(events, exposures, left):
    """How much the Poisson log-likelihood rises if the two sides get rates of their own."""

    def likelihood(rows):
        return xlogy(events[rows].sum(), events[rows].sum() / max(exposures[rows].sum(), 1e-300))

    return likelihood(left) + likelihood(~left) - likelihood(slice(None))
