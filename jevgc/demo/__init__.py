"""A made-up catalog and a scripted run, so that every command has something to show at once."""

from pathlib import Path

from jevgc.demo.scripted_run import sample_run

__all__ = ["CATALOG", "SAMPLE_BUDGET", "SAMPLE_REQUESTS", "sample_run"]

CATALOG = Path(__file__).with_name("catalog.json")
SAMPLE_BUDGET = 16_000
SAMPLE_REQUESTS = (
    "refund the second charge",
    "pause my Instagram ads",
    "where is parcel 8841?",
    "the site is down, wake someone up",
)
