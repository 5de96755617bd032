"""Detection metrics. A trial is accepted at or above the threshold, so tied scores always fall on one side."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.stats import binomtest
from sklearn.isotonic import IsotonicRegression

from edgesv.arrays import Array

# NIST SRE 2006, as both papers use.
MISS_COST, FALSE_ACCEPT_COST, TARGET_PRIOR = 10.0, 1.0, 0.01
RESAMPLES = 500


class Curve(NamedTuple):
    """Error rates at every threshold that matters, from accepting all to accepting none."""

    misses: Array
    false_accepts: Array

    @classmethod
    def of(cls, scores: Array, targets: Array) -> "Curve":
        return cls.weighted(np.unique(scores, return_inverse=True)[1], targets, np.ones(len(scores)))

    @classmethod
    def weighted(cls, ranks: Array, targets: Array, weights: Array) -> "Curve":
        """From ranks, where scikit-learn would sort the scores again for each of the interval's resamples."""
        below = [np.append(0, np.bincount(ranks, weights * side).cumsum()) for side in (targets, ~targets)]
        return cls(below[0] / below[0][-1], 1 - below[1] / below[1][-1])

    def eer(self) -> float:
        """In percent: where the curve, with straight lines between its points, has equal errors."""
        return 100 * float(np.interp(0, self.misses - self.false_accepts, self.misses))

    def raw_min_dcf(self) -> float:
        costs = MISS_COST * TARGET_PRIOR * self.misses + FALSE_ACCEPT_COST * (1 - TARGET_PRIOR) * self.false_accepts
        return float(costs.min())

    def min_dcf(self) -> float:
        """Normalized as Kaldi does: 1 is the cost of deciding without listening."""
        return self.raw_min_dcf() / min(MISS_COST * TARGET_PRIOR, FALSE_ACCEPT_COST * (1 - TARGET_PRIOR))


def cllr(scores: Array, targets: Array) -> float:
    """In bits: 0 for perfect likelihood ratios, and 1 for ones that say nothing."""
    return float(np.logaddexp(0, -scores[targets]).mean() + np.logaddexp(0, scores[~targets]).mean()) / float(np.log(4))


def min_cllr(scores: Array, targets: Array) -> float:
    """The Cllr after the best rising map of these scores. What Cllr has above it is the calibration's fault."""
    weights = np.where(targets, 1 / targets.sum(), 1 / (~targets).sum())
    chances = IsotonicRegression(y_min=1e-12, y_max=1 - 1e-12).fit_transform(scores, targets, sample_weight=weights)
    return cllr(np.log(chances) - np.log1p(-chances), targets)


def eer_interval(scores: Array, targets: Array, enrolled: Array, tested: Array) -> tuple[float, float]:
    """95%, in percent."""
    ranks = np.unique(scores, return_inverse=True)[1]
    both_sides = (w for w in _resampled(enrolled, tested) if w[targets].any() and w[~targets].any())
    low, high = np.percentile([Curve.weighted(ranks, targets, weights).eer() for weights in both_sides], [2.5, 97.5])
    return float(low), float(high)


def error_interval(wrong: Array, enrolled: Array, tested: Array) -> tuple[float, float]:
    """95%, in percent. Resampling cannot show errors that never occurred, so it is no narrower than the binomial's."""
    rates = [np.average(wrong, weights=weights) for weights in _resampled(enrolled, tested) if weights.any()]
    (low, high), exact = np.percentile(rates, [2.5, 97.5]), binomtest(int(wrong.sum()), len(wrong)).proportion_ci()
    return 100 * float(min(low, exact.low)), 100 * float(max(high, exact.high))


def _resampled(enrolled: Array, tested: Array) -> Iterator[Array]:
    """Each trial's weight. Speakers are drawn, since one speaker's trials are too alike to be drawn one by one."""
    speakers, both = np.unique(np.concatenate([enrolled, tested]), return_inverse=True)
    (first, second), rng = both.reshape(2, -1), np.random.default_rng(0)
    for _ in range(RESAMPLES):
        draws = np.bincount(rng.integers(len(speakers), size=len(speakers)), minlength=len(speakers))
        yield draws[first] * np.where(first == second, 1, draws[second])
