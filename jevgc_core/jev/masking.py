"""Masking secrets in text that is about to leave the machine. Every pattern takes linear time."""

import re
from collections.abc import Mapping

MASK = "[secret]"

_NAME = (
    r"(?:(?:pass(?:word|wd|phrase)|secret)(?:_\w{1,20})?|[_-]pass|[_-]pwd|token|credentials?|authorization|cookie"
    r"|(?:api|access|account|private|secret|signing|encryption|master)[_ -]?key|(?-i:_KEY))"
)
_SECRET_NAME = re.compile(_NAME + "$", re.IGNORECASE)

_VALUE = r"""(?:"(?:\\.|[^"\\\r\n])*"?|\\"(?:\\\\\\"|[^"\r\n])*"?|'[^'\r\n]*'?|[^\s"'<=][^\s"'<]*)"""
_KEY_PREFIXES = "sk- sk_live_ sk_test_ rk_live_ whsec_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xox xapp- hf_ npm_"
_KEY_PREFIXES += " pypi- vck_ gsk_ AIza ya29."

# Each pattern follows words of which any match holds one: looking for those first is far quicker than the search.
# Its first group is what stays: the label, which tells Jev what kind of thing was there.
_PATTERNS = [
    (hints.lower().split(), re.compile(pattern))
    for hints, pattern in (
        ("-----begin", r"(?s)()-----BEGIN [A-Z ]{0,30}PRIVATE KEY.*?(?:-----END [A-Z ]{0,40}-----|\Z)"),
        ("://", r"(://[^\s:/@]{0,200}:)[^\s/]{1,200}(?=@)"),
        ("authorization cookie", r"(?i)((?:authorization|cookie)\\?[\"']?[ \t]{0,8}:[ \t]{0,8}\\?[\"']?)[^\r\n\"'\\]+"),
        ("bearer", r"(?i)(bearer )[\w.~+/=-]{12,}"),
        (
            "pass pwd secret token credential authorization cookie key",
            r"(?i)(" + _NAME + r"\\?[\"']?[ \t]{0,40}(?:=>|:=|[:=>])[ \t]{0,40})" + _VALUE,
        ),
        ("-- pass", r"(?i)(--(?:password|token|secret|api-key) |(?:password|passphrase) is )\S+"),
        ("key= sig", r"(?i)([?&](?:key|sig|[\w-]{0,10}signature)=)[^\s&]+"),
        ("-u", r"((?:-u|--user) [\"']?[\w.@-]{1,100}:)[^\s\"']+"),
        ("hooks.slack", r"(hooks\.slack\.com/services/)[\w/]+"),
        # After an escaped newline, as in JSON text, a key has a letter before it.
        (_KEY_PREFIXES, r"(?a)(\\[nrt]|\b)(?:" + "|".join(map(re.escape, _KEY_PREFIXES.split())) + r")[\w-]{16,}"),
        ("AKIA ASIA eyJ SG.", r"(?a)(\\[nrt]|\b)(?:(?:AKIA|ASIA)[A-Z0-9]{16}|(?:eyJ|SG\.)[\w.-]{30,})"),
    )
]
_WORD = re.compile(r"\w+")


def mask_text(text: str) -> str:
    """`text` without keys of well-known shapes, and without values that are labelled as secrets."""
    lowered = text.lower()
    for hints, pattern in _PATTERNS:
        if any(hint in lowered for hint in hints):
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


def without_secrets_of(source: str, excerpt: str) -> str:
    """Mask in an excerpt what is masked in its source. Respelt as a table, a secret is no longer beside its label."""
    secret_words = set(_WORD.findall(source)).difference(_WORD.findall(mask_text(source)))
    return _WORD.sub(lambda word: MASK if word[0] in secret_words else word[0], excerpt)
