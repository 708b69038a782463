"""Telling whether Claude thinks with a manual budget, where a gateway stands between the adapter and the request."""

import re
from collections.abc import Mapping

# Claude 3.7 to 4.6, as providers and gateways spell them. Later models refuse a manual budget.
_TAKES_MANUAL_BUDGET = re.compile(r"claude-(3[-.]7|((opus|sonnet|haiku)-)?4(?![-.][7-9]\b))\b", re.IGNORECASE)


def has_manual_thinking(model: str | None, *request_fields: object) -> bool:
    """Go by the field `thinking`. Without it, a gateway may still set a budget for any model that takes one."""
    for fields in request_fields:
        if isinstance(fields, Mapping) and isinstance(thinking := fields.get("thinking"), Mapping):
            return thinking.get("type") == "enabled"
    return bool(_TAKES_MANUAL_BUDGET.search(str(model)))
