"""Compare the token estimate with o200k_base on held-out text, and time it.

    python -m benchmarks.tokens DATA [--fit]

Besides the recordings in DATA, it reads the translations, code and logs of a Debian system.
`--fit` needs SciPy, and rewrites the prices in jevgc_core/tokens.py from the other half of the text.
"""

import argparse
import gettext
import json
import os
import random
import re
import sysconfig
import textwrap
import timeit
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tiktoken

from jevgc_core import tokens
from tests.test_tokens import PROSE, generated, recorded

SIZABLE = 200  # tokens; the estimate should not fall short on a text this long
MARGIN = 1.08  # the fit aims this far above the truth, for text that it has not seen
SCRIPT_MARGIN = 1.3  # and further in other scripts, where it sees only software messages
PENALTY, RIDGE = 0.3, 1e-3  # the weights of falling short, and of straying from a flat price
FILES = {
    "Python": (sysconfig.get_path("stdlib"), "[a-r]*/*.py"),
    "C": ("/usr/include", "**/*.h"),
    "Perl": ("/usr/share/perl", "**/*.pm"),
    "minified JS": ("/usr/share/javascript", "**/*.min.js"),
    "HTML": ("/usr/share/doc", "**/*.html"),
    "logs": ("/var/log", "**/*.log"),
    "paths": ("/var/lib/dpkg/info", "*.list"),
    "checksums": ("/var/lib/dpkg/info", "*.md5sums"),
}


class Sample(NamedTuple):
    family: str
    kind: str
    held_out: bool
    text: str


def excerpts(family: str, kind: str, text: str, most: int) -> Iterator[Sample]:
    starts = range(0, len(text), 1200)
    for number, start in enumerate(random.Random(0).sample(starts, min(most, len(starts)))):
        yield Sample(family, kind, number % 2 == 1, text[start : start + 1200])


def respellings(text: str) -> Iterator[tuple[str, str]]:
    with suppress(ValueError):
        value = json.loads(text)
        yield "minified JSON", json.dumps(value, separators=(",", ":"), ensure_ascii=False)
        yield "pretty JSON", json.dumps(value, indent=2)
        yield "escaped JSON", json.dumps(text)
        if isinstance(value, list) and all(isinstance(row, dict) for row in value):
            for separator in "\t,|":
                yield "tables", "\n".join(separator.join(map(str, row.values())) for row in value)


def translations(folder: Path) -> str:
    """One language's messages. The ISO lists of foreign names are left out, but for the countries."""
    lines: list[str] = []
    for path in sorted(folder.glob("LC_MESSAGES/*.mo")):
        if not path.name.startswith("iso_") or path.name == "iso_3166-1.mo":
            with path.open("rb") as file, suppress(ValueError, IndexError):
                lines += [text for key, text in vars(gettext.GNUTranslations(file))["_catalog"].items() if key]
    return "\n".join(lines)


def corpus(data: Path) -> Iterator[Sample]:
    first_seen: dict[str, tuple[str, int]] = {}
    for name, run, text in recorded(data):
        first_seen.setdefault(text, (name, run))
    for text, (name, run) in first_seen.items():
        yield Sample("agents", name, run % 2 == 1, text)
        yield from (Sample("agents", kind, run % 2 == 1, spelt) for kind, spelt in respellings(text))
        if len(text) > 4000:
            yield from (part._replace(held_out=run % 2 == 1) for part in excerpts("files", "excerpts", text, 3))
    for kind, (folder, pattern) in (FILES | {"Markdown": (str(data / "skills"), "**/*.md")}).items():
        paths = sorted(filter(Path.is_file, Path(folder).glob(pattern)))
        text = "".join(path.read_text("utf-8", "replace")[:100_000] for path in paths)
        yield from excerpts("files", kind, text, 200)
    for language in sorted(Path("/usr/share/locale").iterdir()):
        text = translations(language)
        yield from excerpts("languages", language.name, text, 30)
        # Each word once: literature has rarer words than software messages do.
        words = dict.fromkeys(re.findall(r"(?<!\S)[^\s!-@_]+(?!\S)", text))
        yield from excerpts("vocabularies", language.name, " ".join(words), 30)
    for seed in range(24):
        yield from (Sample("generated", kind, seed % 2 == 1, text) for kind, text in generated(seed))


def features(texts: Iterable[str]) -> tuple[Any, Any]:
    """Per text, how often each fitted price applies, and the tokens that fixed prices give."""
    scripts = len(tokens.SCRIPTS) + len(tokens.EVERYDAY)
    table = bytes(tokens.character_table(bytes(range(scripts))))  # fixed prices are all above these numbers
    layouts = [tokens.window_layout(*view) for view in tokens.VIEWS]
    rows, fixed = [], []
    for text in texts:
        raw, row = text.encode(), []
        for classes, packer, overhang in layouts:
            packed = (int.from_bytes(raw.translate(classes), "little") * packer).to_bytes(len(raw) + overhang, "little")
            row.append(np.bincount(np.frombuffer(packed, np.uint8), minlength=256))
        unusual = re.sub(r"[ -~\t\n\r]+", "", text).translate(table).encode("latin-1")
        counts = np.bincount(np.frombuffer(unusual, np.uint8), minlength=256)
        rows.append(np.concatenate([*row, counts[:scripts]]).astype(np.float32))
        fixed.append(counts[scripts:] @ np.arange(scripts, 256) / tokens.UNIT)
    return np.array(rows), np.array(fixed)


def fit(samples: list[Sample], truth: Any) -> Any:
    """The prices that make agents' text cheapest, under a steep penalty for each text that falls short."""
    from scipy.optimize import minimize
    from scipy.sparse import csr_array

    counts, fixed = features(sample.text for sample in samples)
    agents = np.array([sample.family == "agents" for sample in samples])
    shares = csr_array(counts / truth[:, None])
    cost = counts[agents].sum(0) / truth[agents].sum() + 0.3 * shares[np.flatnonzero(~agents)].mean(0)
    foreign = np.array([s.family == "languages" and len(s.text.encode()) > 1.4 * len(s.text) for s in samples])
    wanted = np.where(foreign, SCRIPT_MARGIN, MARGIN) - np.where(truth < SIZABLE, 0.1 + 3 / truth, 0) - fixed / truth
    windows = 256 * len(tokens.VIEWS)
    scripts = len(cost) - windows
    prior = np.array([0.25] * windows + [1.0] * scripts)
    high = np.array([1.0] * windows + [3.0] * scripts)
    scale = 1 / np.sqrt(cost + 1e-3)  # evens out the curvature, for a quicker descent

    def loss(scaled: Any) -> tuple[float, Any]:
        prices = scaled * scale
        short = np.maximum(wanted - shares @ prices, 0)
        drift = prices - prior
        value = cost @ prices + PENALTY * short @ short + RIDGE * drift @ drift
        return value, (cost - 2 * PENALTY * (short @ shares) + 2 * RIDGE * drift) * scale

    bounds = [(0, most) for most in high / scale]
    found = minimize(loss, prior / scale, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 700})
    return np.round(found.x * scale * tokens.UNIT).astype(int)


def write(prices: Any) -> None:
    windows = 256 * len(tokens.VIEWS)
    block = "# fmt: off\nWINDOW_PRICES = (\n"
    for view in prices[:windows].reshape(-1, 256):
        block += "\n".join(f'    "{line}"' for line in textwrap.wrap(bytes(view.tolist()).hex(), 104)) + ",\n"
    block += f')\nSCRIPT_PRICES = "{bytes(prices[windows:].tolist()).hex()}"\n# fmt: on'
    source = Path(tokens.__file__)
    source.write_text(re.sub(r"(?s)# fmt: off.*# fmt: on", block, source.read_text("utf-8")), "utf-8")


def report(samples: list[Sample], count: Callable[[str], int]) -> None:
    groups = defaultdict(list)
    for sample in samples:
        pair = tokens.estimate_tokens(sample.text), count(sample.text)
        groups[sample.family, sample.kind].append(pair)
        groups[sample.family, "(all)"].append(pair)
    for language, sentence in PROSE.items():
        groups["sentences", language].append((tokens.estimate_tokens(sentence * 20), count(sentence * 20)))
    print(f"{'estimate / o200k_base':30} overall  lowest  short, of texts with {SIZABLE}+ tokens")
    for name, pairs in sorted(groups.items()):
        estimated, true = np.array(pairs).T
        if len(ratios := (estimated / true)[true >= SIZABLE]):
            overall = estimated.sum() / true.sum()
            print(f"{' '.join(name):30} {overall:7.2f} {ratios.min():7.2f}  {(ratios < 1).sum()} of {len(ratios)}")
    page = "".join(sample.text for sample in samples if sample.family == "agents")[:1_000_000]
    timed = {"a line": page[:60], "1 KB": page[:1000], "20 MB": page * 20, "20 MB of Han": "汉字" * 3_333_333}
    for name, text in timed.items():
        number = 1 + 100_000 // len(text)
        seconds = min(timeit.Timer(lambda text=text: tokens.estimate_tokens(text)).repeat(5, number)) / number
        print(f"{name:30} {seconds * 1e6:,.1f} µs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--fit", action="store_true")
    arguments = parser.parse_args()
    os.environ.setdefault("TIKTOKEN_CACHE_DIR", str(arguments.data / "tokenizer"))
    encoding = tiktoken.get_encoding("o200k_base")
    samples = [sample for sample in corpus(arguments.data) if sample.text and sample.held_out != arguments.fit]
    if arguments.fit:
        write(fit(samples, np.array([len(encoding.encode_ordinary(sample.text)) for sample in samples])))
    else:
        report(samples, lambda text: len(encoding.encode_ordinary(text)))


if __name__ == "__main__":
    main()
