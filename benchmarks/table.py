"""Markdown tables, printed a row at a time."""


def row(*cells):
    print("|", " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def heading(*titles):
    row(*titles)
    print("|---" * len(titles) + "|")
