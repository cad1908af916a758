"""Generated tables with known groups."""

import numpy as np
import pytest

from ckmeans import Segmenter

pd = pytest.importorskip("pandas")

AGREE = ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"]


def fit(table, k=3, sample_weight=None, **parameters):
    parameters = {"random_state": 0, **parameters}
    return Segmenter(k, **parameters).fit(table, sample_weight=sample_weight)


def decisions(model):
    return {decision.name: (decision.use, decision.detail) for decision in model.decisions_}


def purity(kinds, labels):
    return pd.crosstab(labels, kinds).max(axis=1).sum() / len(kinds)


def ratings(n, n_kinds=3, n_questions=9, seed=0):
    """Answers from 0 to 4. Each kind of person is keen on other questions."""
    rng, kinds = np.random.default_rng(seed), np.arange(n) % n_kinds
    is_keen = (kinds[:, None] + np.arange(n_questions)) % n_kinds == 0
    values = rng.normal(1 + 2.2 * is_keen, 0.8).round().clip(0, 4).astype(int)
    return kinds, pd.DataFrame(values).add_prefix("q")


def customers(n, seed=0):
    """Four kinds: recent or lapsed, and unrelated to that, big or small."""
    rng, kinds = np.random.default_rng(seed), np.arange(n) % 4
    idle = np.where(kinds % 2, rng.integers(200, 400, n), rng.integers(0, 40, n))
    visits = np.ceil(np.where(kinds < 2, 40, 3) * rng.lognormal(0, 0.4, n))
    columns = {
        "last_visit": pd.Timestamp("2025-03-01") - pd.to_timedelta(idle, "D"),
        "visits": visits,
        "spend": (visits * rng.lognormal(3, 0.5, n)).round(2),
    }
    return kinds, pd.DataFrame(columns)
