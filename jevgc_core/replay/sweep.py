"""Replay the same conversations under several budgets, and recommend one."""

from collections.abc import Callable, Sequence
from math import inf
from typing import NamedTuple

from jevgc_core.replay.replaying import replay
from jevgc_core.replay.scoring import Baseline
from jevgc_core.replay.totals import Totals, added_up, totals_of
from jevgc_core.settings import Settings

BUDGETS = (2_000, 4_000, 8_000, 16_000, 32_000, 50_000, 64_000, 100_000, 150_000, 200_000)
NOTICEABLE = 0.03
"""A difference of less than this share of the bill is within the error of our model of it."""
MOST_EXTRA_REGRETS = 0.05
"""A regret can cost more than money, so a saving may not bring regrets to a larger share of the calls than this."""
MOST_OVER_BUDGET = 0.05
"""A budget that a larger share of the calls exceeds is too small for the agent."""


class BudgetTrial(NamedTuple):
    budget: int
    totals: Totals

    @property
    def cost_with_regrets(self) -> float:
        """Give the share of the bill that is paid if each regret costs the agent one more call."""
        return self.totals.cost_ratio * (1 + self.regret_rate)

    @property
    def regret_rate(self) -> float:
        return self.totals.regretted_calls / max(self.totals.calls, 1)

    @property
    def is_kept(self) -> bool:
        return self.totals.over_budget <= MOST_OVER_BUDGET * self.totals.calls


def budgets_for(baselines: Sequence[Baseline]) -> list[int]:
    """Choose those that can hold the smallest prompt, up to the first that is twice the largest.

    A budget must be less than the window, which also has to hold the reply.
    """
    sizes = [charge.tokens for baseline in baselines for charge in baseline.charges] or [0]
    window = min((baseline.pricing.tariff().window or inf for baseline in baselines), default=inf)
    largest = next((budget for budget in BUDGETS if budget >= 2 * max(sizes)), BUDGETS[-1])
    return [budget for budget in BUDGETS if min(sizes) < budget <= largest and budget < window] or [largest]


def sweep(
    baselines: Sequence[Baseline], settings: Settings, progress: Callable[[int], object] = lambda calls: None
) -> list[BudgetTrial]:
    trials = []
    for budget in budgets_for(baselines):
        with_budget = settings.model_copy(update={"budget_tokens": budget})
        parts = [totals_of(replay(baseline, with_budget, progress=progress)) for baseline in baselines]
        trials.append(BudgetTrial(budget, added_up(parts)))
    return trials


def recommended(trials: Sequence[BudgetTrial]) -> BudgetTrial | None:
    """Of the budgets that save something and have few regrets, choose the largest that is about the cheapest."""
    saving = [trial for trial in trials if trial.is_kept and trial.cost_with_regrets < 1 - NOTICEABLE]
    if not saving:
        return None
    fewest = min(trial.regret_rate for trial in saving)
    safe = [trial for trial in saving if trial.regret_rate <= fewest + MOST_EXTRA_REGRETS]
    lowest = min(trial.cost_with_regrets for trial in safe)
    cheap = [trial for trial in safe if trial.cost_with_regrets <= lowest + NOTICEABLE]
    return max(cheap, key=lambda trial: trial.budget)
