"""Play recorded conversations back, call by call, and score the prompts that a context manager makes of them.

`logs` reads a file into a `Transcript`. A `Baseline` is what that really cost, and `replay` holds jev-gc to it.
"""

from jevgc_core.replay.regrets import Regret
from jevgc_core.replay.replaying import Replay, replay
from jevgc_core.replay.scoring import Baseline, score
from jevgc_core.replay.totals import Totals, added_up, totals_of
from jevgc_core.replay.transcript import Transcript

__all__ = ["Baseline", "Regret", "Replay", "Totals", "Transcript", "added_up", "replay", "score", "totals_of"]
