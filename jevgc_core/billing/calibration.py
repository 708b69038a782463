"""How many of a model's tokens one estimated token is, as learnt from reported usage."""

from jevgc_core.billing.prices import Tariff

UNCACHED_CALLS = 3
"""After so many calls in a row with no cache reads where some were due, the provider is taken to have no cache."""
_MARGIN = 1.07  # the estimate's error differs from text to text
_ESTIMATE_EXCESS = 1.12  # over `o200k_base`, on an agent's traffic
_LEAST_STEP = 0.02
_PRIOR_TOKENS = 1000
_LOWEST, _HIGHEST = 0.5, 3.0


def first_scale(tariff: Tariff) -> float:
    """Give the scale to use before any usage is known."""
    return round(tariff.token_ratio / _ESTIMATE_EXCESS, 3)


def safe_scale(scale: float) -> float:
    """Give the factor from the estimate to a count that the provider's should not exceed."""
    return max(scale * _MARGIN, 1.0)


def measured_scale(scale: float, estimate: int, reported: int) -> float:
    """Measure the scale on one call. A short prompt moves it little, since much of that is the provider's own."""
    measured = (reported + _PRIOR_TOKENS * scale) / (estimate + _PRIOR_TOKENS)
    return min(max(measured, _LOWEST), _HIGHEST)


def next_scale(scale: float, measured: float) -> float:
    """Follow the measure in steps, since each step costs a write to the store."""
    return round(measured, 3) if abs(measured / scale - 1) > _LEAST_STEP else scale
