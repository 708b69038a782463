"""Writes the fixture of format 1: `python -m tests.store.make_format_1`.

It stands for the stores that users already have, so it must not be made again after a release.
"""

import json
from pathlib import Path

from jevgc import JevGC
from tests.store.helpers import BUDGET, converse, outsider

FIXTURE = Path(__file__).with_name("format_1")
STEPS = 9

if __name__ == "__main__":
    path = FIXTURE / "store.db"
    path.unlink(missing_ok=True)
    with JevGC(BUDGET, path) as gc:
        sent = converse(gc, range(STEPS + 1))[-1]
    with outsider(f"sqlite:///{path}") as sql:
        sql("VACUUM")
    (FIXTURE / "sent.json").write_text(json.dumps(sent, indent=1) + "\n")
