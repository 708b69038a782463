"""Rewriting the records of store format 1.

Its admissions and collections shaped prompts in ways that are gone, so they retire. Their views can still be restored,
their transitions listed and their refs followed, and each thread is collected afresh on its next call.
"""

import json
from typing import Any

from jevgc_core.messages import ref_of


def upgraded_record(body: str) -> str:
    """Give a record's body in format 2. A damaged one stays as it is, and is reported when its thread is read."""
    try:
        old = json.loads(body)
        return json.dumps({"id": old["id"], "created": old["created"], **_upgraded_fields(old)})
    except (ValueError, KeyError, TypeError):
        return body


def _upgraded_fields(old: dict[str, Any]) -> dict[str, Any]:
    match old["kind"]:
        case "pin" | "recall":
            return {"kind": old["kind"], "ref": old.get("ref", "")}
        case "rehydrate":
            return {"kind": "rehydration", "ref": old.get("ref", "")}
        case "observation":
            fields = zip(("name", "arguments", "failed", "content"), json.loads(old["index"]), strict=True)
            return {"kind": "observation", "ref": old.get("ref", ""), **dict(fields)}
    before, after = old.get("tokens", (0, 0))
    return {
        "kind": "retired",
        "parent": old.get("parent", ""),
        "anchor": [old.get("length", 0), old.get("prefix", "")],
        "history_length": old.get("length", 0),
        "moves": old.get("moves", []),
        "view": [old["view"], old.get("view_length", 0), old.get("covers", 0)] if old.get("view") else None,
        "reason": old.get("reason", ""),
        "listing": ref_of(old["index"]) if old.get("index") else "",
        "tokens_before": before,
        "tokens_after": after,
    }
