"""Two results of one tool share the same words with the task, and only one concerns it.

Run: JEV_API_KEY=... python examples/relevance_demo.py
"""

from jevgc_core.jev import JevSettings, Judge, connect, judge_relevance
from jevgc_core.terms import terms

TASK = "Find out why checkout payments fail"
RESULTS = {
    "incident": "search_logs: checkout payments fail since 09:14, gateway certificate expired",
    "newsletter": "search_logs: newsletter sent, subject 'Checkout payments that never fail'",
}


def keyword_score(text: str) -> float:
    """The share of the task's terms that `text` holds."""
    wanted = set(terms(TASK))
    return len(wanted & set(terms(text))) / len(wanted)


def main() -> None:
    judge = Judge(connect(JevSettings()))
    chances = judge.run(judge_relevance(TASK, "", RESULTS))

    print(f"Task: {TASK}\n\nkeywords  Jev   result")
    for name, text in RESULTS.items():
        chance = f"{chances[name]:.2f}" if name in chances else "-"
        print(f"{keyword_score(text):<10.2f}{chance:<6}{text}")

    stats = judge.stats()
    if judge.client is None:
        print("\nJev's column needs a key: set JEV_API_KEY.")
    elif stats.last_error:
        print(f"\nJev did not answer ({stats.last_error}).")
    else:
        print(f"\nCost: ${stats.cost_usd:.6f}. A dash means that Jev was unsure.")


if __name__ == "__main__":
    main()
