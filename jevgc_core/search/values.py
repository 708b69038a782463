"""The values in a request, such as paths, numbers and quotations, which say little about the tool that it needs."""

import re

_URL = re.compile(r"https?://\S+")
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]+@\w[\w-]*(?:\.\w+)+")
_PATH = re.compile(
    r"""(?<![\w/:]) (?: [~.]?/ | [A-Z]:\\ )  # the root
    [\w.-]+ [/\\] [\w./\\-]*?                # a folder, and the rest
    (?P<extension>\.\w+)?
    (?! [\w/\\-] | \.\w )                    # a full stop may follow""",
    re.VERBOSE,
)
_QUOTATION = re.compile(r"""(?<!\w)(['"`]).{1,200}?\1(?!\w)""")
_WORD_WITH_DIGITS = re.compile(r"(?<!\S)\S*\d\S*")
_NEEDS = ((_URL, "fetch url"), (_EMAIL, "email"), (_PATH, "read file"), (_PATH, "write file"))


def implied_needs(text: str) -> list[str]:
    """A query for each thing that the addresses in `text` call for: a path has to be read or written."""
    return [need for pattern, need in _NEEDS if pattern.search(text)]


def without_addresses(text: str) -> str:
    """The text with each address replaced by its kind: `/data/sales.csv` becomes `.csv file`."""
    text = _URL.sub("url", text)
    text = _EMAIL.sub("email", text)
    return _PATH.sub(r"\g<extension> file", text)


def without_values(text: str) -> str:
    """The text without quotations and numbers, unless those are all that it says."""
    rest = _WORD_WITH_DIGITS.sub("", _QUOTATION.sub("", text))
    return rest if any(map(str.isalpha, rest)) else text
