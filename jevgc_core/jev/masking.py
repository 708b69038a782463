"""Masking secrets in text that is about to leave the machine. Every pattern takes linear time."""

import re
from collections.abc import Mapping

MASK = "[secret]"

_NAME = (
    r"(?:pass(?:word|wd|phrase)|[_-]pass|[_-]pwd|secret|token|credentials?|authorization|cookie"
    r"|(?:api|access|account|private|secret|signing|encryption|master)[_ -]?key|secret_key_base|(?-i:_KEY))"
)
_SECRET_NAME = re.compile(_NAME + "$", re.IGNORECASE)

# The first group is what stays: the label, which tells Jev what kind of thing was there.
_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        r"(?s)()-----BEGIN [A-Z ]{0,30}PRIVATE KEY.*?(?:-----END [A-Z ]{0,40}-----|\Z)",
        r"(://[^\s:/@]{0,200}:)[^\s/]{1,200}(?=@)",
        r"(?i)((?:authorization|cookie)\\?[\"']?[ \t]{0,8}:[ \t]{0,8}\\?[\"']?)[^\r\n\"'\\]+",
        r"((?:Bearer|bearer) )[\w.~+/=-]{12,}",
        r"(?i)(" + _NAME + r"\\?[\"']?[ \t]{0,40}(?:=>|:=|[:=>])[ \t]{0,40})"
        r"(?:\\?\"[^\"\r\n]*\"?|'[^'\r\n]*'?|[^\s\"'<=]+)",
        r"(?i)(--(?:password|token|secret|api-key) |(?:password|passphrase) is |[?&](?:key|sig|[\w-]{0,10}signature)=)[^\s&]+",
        r"((?:-u|--user) [\"']?[\w.@-]{1,100}:)[^\s\"']+",
        r"(hooks\.slack\.com/services/)[\w/]+",
        # After an escaped newline, as in JSON text, a key has a letter before it.
        r"(?a)(\\[nrt]|\b)(?:(?:sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xapp-|hf_|npm_"
        r"|pypi-|vck_|gsk_|AIza|ya29\.)[\w-]{16,}|(?:AKIA|ASIA)[A-Z0-9]{16}|(?:eyJ|SG\.)[\w.-]{30,})",
    )
]


def mask_text(text: str) -> str:
    """`text` without keys of well-known shapes, and without values that are labelled as secrets."""
    for pattern in _PATTERNS:
        text = pattern.sub(rf"\1{MASK}", text)
    return text


def mask(content: object, own_key: str = "") -> object:
    """Mask all text in JSON data, along with `own_key`, whatever its shape."""
    if isinstance(content, str):
        # A very short key is a placeholder for a local server, and would match ordinary words.
        return mask_text(content.replace(own_key, MASK) if len(own_key) >= 8 else content)
    if isinstance(content, Mapping):
        return {
            mask(name, own_key): MASK if _SECRET_NAME.search(str(name)) else mask(value, own_key)
            for name, value in content.items()
        }
    if isinstance(content, list | tuple):
        return [mask(value, own_key) for value in content]
    return content
