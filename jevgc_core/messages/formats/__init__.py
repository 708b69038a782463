"""The formats of plain messages. To add one, write its file and name it here."""

from jevgc_core.messages.format import Format
from jevgc_core.messages.formats.aisdk import AISDKMessages
from jevgc_core.messages.formats.aisdk_ui import AISDKUIMessages
from jevgc_core.messages.formats.anthropic import AnthropicMessages
from jevgc_core.messages.formats.gemini import GeminiContents
from jevgc_core.messages.formats.openai_chat import OpenAIChat
from jevgc_core.messages.formats.openai_responses import OpenAIResponses
from jevgc_core.messages.formats.strands import StrandsMessages

FORMATS: list[Format] = [
    OpenAIChat(),
    AISDKUIMessages(),
    GeminiContents(),
    OpenAIResponses(),
    StrandsMessages(),
    AISDKMessages(),
    AnthropicMessages(),
]
"""The first that claims a message reads it, so the order matters: claims overlap.

Chat comes first since it is the commonest, and it takes every message whose content is a string. The AI SDK's UI
messages come before Gemini's contents, which also have `parts`. Anthropic comes last, since it takes any list of
blocks. A new format goes before every format that would also claim its messages.
"""
