"""Reading and counting the content of a request, in any provider's format."""

import math

MEDIA = {"image", "image_url", "input_image", "computer_screenshot", "file", "input_file", "input_audio", "base64"}
MARKERS = {"cache_control", "prompt_cache_breakpoint"}
_FREE_FORM = {"input", "arguments", "input_schema", "parameters", "tools"}  # a user's own keys, not the provider's
_UNSEEN = {"type", "id", "status", "role", "media_type", "citations", "caller", "signature"} | MARKERS


def count_tokens(text):
    """The default count: a token is four characters."""
    return -(-len(text) // 4)


def o200k_times(ratio):
    """A counter that gives `ratio` times `o200k_base`. Current Claude counts about 1.5 times."""
    import tiktoken

    encoding = tiktoken.get_encoding("o200k_base")
    return lambda text: math.ceil(ratio * len(encoding.encode_ordinary(text)))


def text_of(content):
    """The text of a string, or of a list of blocks."""
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content or ())


def blocks_in(value):
    """Every block in a value, at any depth, but none inside an image or a file."""
    if isinstance(value, list):
        for item in value:
            yield from blocks_in(item)
    elif isinstance(value, dict):
        yield value
        if value.get("type") not in MEDIA:
            yield from blocks_in([item for key, item in value.items() if key not in _FREE_FORM])


def readable(value):
    """The strings of a block of any type that a model can read, joined."""
    if isinstance(value, list):
        return "".join(map(readable, value))
    if isinstance(value, dict) and value.get("type") not in MEDIA:
        return readable([item for key, item in value.items() if key not in _UNSEEN and not key.endswith("_id")])
    return value if isinstance(value, str) else ""


def count_media(value):
    return sum(block.get("type") in MEDIA for block in blocks_in(value))


def unmarked(block):
    return {key: value for key, value in block.items() if key not in MARKERS}
