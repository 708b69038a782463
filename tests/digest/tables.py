"""Made-up shipments, each way to write them down, and a reader that shares no code with the digesters."""

import csv
import io
import json
import random
import re

import yaml

COLUMNS = ["ref", "port", "state", "kilos", "fee"]
PORTS = ["Genoa", "Le Havre", "Gdansk", "Cork"]


def shipments(count, seed=0):
    """About one in twelve is held. Refs and fees are unique, and kilos are often 0."""
    rng = random.Random(seed)
    cents = rng.sample([cent for cent in range(100, 99_999) if cent % 10], count)
    return [
        {
            "ref": f"S{50_000 + at}",
            "port": rng.choice(PORTS),
            "state": "held" if at % 12 == 7 else rng.choice(["sailed", "loaded", "withheld"]),
            "kilos": rng.choice([0, rng.randrange(9000)]),
            "fee": cents[at] / 100,
        }
        for at in range(count)
    ]


def grid(rows):
    return [list(rows[0]), *([str(value) for value in row.values()] for row in rows)]


def delimited(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(grid(rows))
    return out.getvalue()


def markdown(rows):
    header, *lines = grid(rows)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *lines])


def psql(rows):
    header, *lines = (" | ".join(cell.ljust(8) for cell in cells) for cells in grid(rows))
    return "\n".join([header, "+".join(["-" * 10] * len(COLUMNS)), *lines, f"({len(rows)} rows)"])


def html(rows):
    header, *lines = grid(rows)
    body = "".join(f"<tr><td>{'</td><td>'.join(cells)}</td></tr>" for cells in lines)
    return f"<h1>Cargo</h1><table><tr><th>{'</th><th>'.join(header)}</th></tr>{body}</table>"


FORMS = {
    "json": json.dumps,
    "wrapped json": lambda rows: json.dumps({"page": 1, "data": {"items": rows}, "next": None}, indent=2),
    "json lists": lambda rows: json.dumps({"columns": COLUMNS, "rows": [list(row.values()) for row in rows]}),
    "json sheet": lambda rows: json.dumps({"values": grid(rows)}),
    "json lines": lambda rows: "\n".join(map(json.dumps, rows)),
    "json in a string": lambda rows: json.dumps({"content": [{"text": json.dumps(rows)}]}),
    "repr": repr,
    "repr lines": lambda rows: "\n".join(map(repr, rows)),
    "repr tuples": lambda rows: repr({"columns": COLUMNS, "rows": [tuple(row.values()) for row in rows]}),
    "csv": delimited,
    "quoted csv": lambda rows: "Export of May\n\n" + delimited(rows, delimiter=";", quoting=csv.QUOTE_ALL),
    "csv with bare returns": lambda rows: delimited(rows, lineterminator="\r"),
    "tsv": lambda rows: delimited(rows, delimiter="\t"),
    "markdown": markdown,
    "psql": psql,
    "aligned": lambda rows: "\n".join("".join(cell.ljust(11) for cell in cells).rstrip() for cells in grid(rows)),
    "html": html,
    "yaml": lambda rows: yaml.safe_dump({"shipments": rows}, sort_keys=False),
}


def rows_read(shown):
    """Each row as a reader finds it: the values from one ref up to the next, in their order."""
    found = []
    for record in re.findall(r"S5\d{4}(?:(?!S5\d{4})[^…\[])*", shown):
        ref, port, state, kilos, fee = re.findall(rf"S5\d{{4}}|{'|'.join(PORTS)}|\w*held|sailed|loaded|[\d.]+", record)[
            :5
        ]
        found.append({"ref": ref, "port": port, "state": state, "kilos": int(kilos), "fee": float(fee)})
    return found
