"""What a model's input costs: its tariff, and the one model of the bill."""

from jevgc_core.billing.bill import Usage, cost, expected_usage, read_usage, usd
from jevgc_core.billing.prices import Tariff, default_budget, seconds_of, tariff_for

__all__ = [
    "Tariff",
    "Usage",
    "cost",
    "default_budget",
    "expected_usage",
    "read_usage",
    "seconds_of",
    "tariff_for",
    "usd",
]
