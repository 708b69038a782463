"""Where sentences end, and where a line break only wraps one."""

import re
from itertools import pairwise

BULLET = r"(?:[-*+•]|\d{1,3}[.)]) "

_SENTENCE_END = re.compile(r"""[.!?؟۔।።]["'”’)*]*\s+(?=\S)|[。！？][」』”）]*\s*(?=[^\s。！？」』”）])""")
_ABBREVIATION = re.compile(r"(?:\b[A-Z][a-z]{0,2}|\b[^\W\d]|\bvs|^\s*\d+)\Z")
_STARTS_APART = re.compile(rf"\s*(?:{BULLET}|[|#<{{}}]|```|~~~|[-=_]{{3}}|[\w-]+: |$)")
_ENDS_APART = re.compile(r"""[.!?:؟۔।።。！？：|{}>]["'”’)*]*$""")
_NEVER_WRAPPED = re.compile(r"\s*[#|]|.*(?: = |\t)")
_FIELD = re.compile(r"\s*[\w-]+=\S")
_FENCED = re.compile(r"^( *(?:```|~~~).*(?s:.*?)(?:^ *(?:```|~~~) *\r?$|\Z))", re.MULTILINE)


def sentences(text: str) -> list[str]:
    """Cut what someone said into whole sentences. A list item, a table row and a block of code each stay whole."""
    found = []
    for place, part in enumerate(_FENCED.split(text)):
        if place % 2:
            found.append(part)
            continue
        for line in unwrapped(part.splitlines()):
            found += [line] if re.match(rf"\s*{BULLET}", line) else sentences_of_line(line)
    return [sentence.strip() for sentence in found if sentence.strip()]


def sentences_of_line(line: str) -> list[str]:
    """Cut a line after each sentence. The parts add up to the line, and a table's row is not cut."""
    if line.lstrip().startswith("|"):
        return [line]
    cuts = [0]
    for end in _SENTENCE_END.finditer(line):
        word = line[max(end.start() - 5, 0) : end.start()]
        if end[0][0] != "." or not (line[end.end()].islower() or _ABBREVIATION.search(word)):
            cuts.append(end.end())
    return [line[start:end] for start, end in pairwise([*cuts, len(line)])]


def unwrapped(lines: list[str]) -> list[str]:
    """Join each line that goes on with a sentence to the line before it."""
    paragraphs = [lines[:1]]
    in_code = False
    for line, following in pairwise(lines):
        if line.lstrip().startswith(("```", "~~~")):
            in_code = not in_code
        elif not in_code and runs_on(line, following):
            paragraphs[-1][-1] = paragraphs[-1][-1].rstrip()
            paragraphs[-1].append(following.lstrip())
            continue
        paragraphs.append([following])
    return [" ".join(paragraph) for paragraph in paragraphs]


def runs_on(line: str, following: str) -> bool:
    """Tell whether the break between two lines may lie within a sentence."""
    line = line.strip()
    if not line or _NEVER_WRAPPED.match(line) or _STARTS_APART.match(following):
        return False
    if _FIELD.match(line) and _FIELD.match(following):
        return False
    if _ENDS_APART.search(line[-4:]):
        return line.endswith(".") and bool(_ABBREVIATION.search(line[-6:-1]))
    is_title = line.count(" ") < 3 and following.lstrip()[0].isupper()
    return not is_title
