"""Reads the dense notation back. It shares no code with the writer.

An object comes back as `("object", sorted pairs)`, since a table does not keep the order of keys, and a number as
`("number", its spelling)`.
"""

import json
import re

KEY = r'"(?:[^"\\]|\\.)*"|[\w$@# -]+'
NUMBER = r"-?(?:\d+(?:\.\d+)?(?:[eE][-+]?\d+)?|Infinity)|NaN"
WORDS = {"true": True, "false": False, "null": None}


def an_object(pairs):
    return "object", sorted(pairs, key=lambda pair: pair[0])


def a_number(spelling):
    return "number", spelling


def _nested(cells):
    """From (path, value) to an object: `a.b` is the key `b` of the object under `a`."""
    inner = {path[0]: [(p[1:], v) for p, v in cells if p[0] == path[0]] for path, _ in cells if len(path) > 1}
    flat = [(path[0], value) for path, value in cells if len(path) == 1]
    return an_object([*flat, *((key, _nested(group)) for key, group in inner.items())])


class Reader:
    def __init__(self, text):
        self.text, self.at = text, 0

    def take(self, pattern):
        match = re.compile(pattern, re.DOTALL).match(self.text, self.at)
        self.at = match.end() if match else self.at
        return match

    def separated(self, read, separator, end):
        found = []
        while not self.take(end):
            assert not found or self.take(separator)
            found.append(read())
        return found

    def path(self):
        key = self.take(KEY).group()
        return [json.loads(key) if key[0] == '"' else key, *(self.path() if self.take(r"\.") else ())]

    def pair(self):
        return self.path(), self.take(":") and self.value()

    def pairs(self):
        return self.separated(self.pair, ",", "}")

    def value(self):
        if table := self.take(r"([\[{])(\d+) rows(?=\n|, all with)"):
            return self.table(int(table.group(2)), keyed=table.group(1) == "{")
        if self.take("{"):
            return _nested(self.pairs())
        if self.take(r"\["):
            return self.separated(self.value, ",", "]")
        if self.take("`"):
            return "embedded", self.value(), bool(self.take("`"))
        if quoted := self.take('"""(.*?)"""'):
            return quoted.group(1)
        word = self.take(r'"(?:[^"\\]|\\.)*"|[^,|\]}\n]+').group()
        if re.fullmatch(NUMBER, word):
            return a_number(word)
        return json.loads(word) if word[0] == '"' else WORDS.get(word, word)

    def table(self, count, keyed):
        shared = self.pairs() if self.take(", all with {") else []
        self.take("\n")
        has_header = self.take(r"\(key\)\|") if keyed else self.text[self.at] != "{"
        columns = (
            self.separated(lambda: self.separated(self.path, "=", r"(?=[|\n])"), r"\|", "\n") if has_header else []
        )
        rows = []
        for _ in range(count):
            key = self.path()[0] if keyed else None
            cells = self.pairs() if not has_header and self.take(":?{") else []
            for place, paths in enumerate(columns):
                assert not (keyed or place) or self.take(r"\|")
                if not self.take(r"(?=[|\n])"):
                    value = self.value()
                    cells += [(path, value) for path in paths]
            assert self.take("\n")
            rows.append((key, _nested(shared + cells)))
        assert self.take("}" if keyed else "]")
        return an_object(rows) if keyed else [row for _, row in rows]


def read_dense(text):
    reader = Reader(text)
    value = reader.value()
    assert reader.at == len(text)
    return value
