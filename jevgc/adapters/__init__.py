"""All that an adapter needs. docs/adapters.md shows how to write one."""

from jevgc._inputs import system_text
from jevgc._library import ToolAnswer
from jevgc.adapters.adapter import Adapter, Prepared, SelectTools, Skills
from jevgc.adapters.classes import class_names
from jevgc.adapters.thinking import has_manual_thinking
from jevgc_core.billing import seconds_of
from jevgc_core.copies import Copyable
from jevgc_core.errors import needs_extra
from jevgc_core.flows import Flow, Wait, arun, run
from jevgc_core.messages import MarkerKind, marker_lifetimes_in, ref_of, to_json
from jevgc_core.model_call import Marking, ModelCall
from jevgc_core.model_call.marking import MOST_MARKERS
from jevgc_core.search.call_tool import CALL_TOOL_SPEC
from jevgc_core.search.catalog import label_of, read_items, schema_of
from jevgc_core.search.recent import Recent

__all__ = [
    "CALL_TOOL_SPEC",
    "MOST_MARKERS",
    "Adapter",
    "Copyable",
    "Flow",
    "MarkerKind",
    "Marking",
    "ModelCall",
    "Prepared",
    "Recent",
    "SelectTools",
    "Skills",
    "ToolAnswer",
    "Wait",
    "arun",
    "class_names",
    "has_manual_thinking",
    "label_of",
    "marker_lifetimes_in",
    "needs_extra",
    "read_items",
    "ref_of",
    "run",
    "schema_of",
    "seconds_of",
    "system_text",
    "to_json",
]
