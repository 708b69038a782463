"""A sentence-embedding model on ONNX Runtime."""

import json
import logging
import re
import sys
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from jevgc_core.terms import spaced

logger = logging.getLogger("jevgc")

MODEL = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
HUB_FILES = ("onnx/model_quantized.onnx", "tokenizer.json")
MAX_TOKENS = 128
UNIT = 127
"""The length of a token's `direction`, which is stored as bytes."""
_MODEL_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_LAYOUT = b"1"  # of a cached token; a new one starts a new cache file
_ENGLISH_VOCABULARY = 0.9  # the share of ASCII tokens: 0.94 in an English BERT, under 0.6 in a multilingual one
_WORD_MARKERS = "▁Ġ"  # how SentencePiece and byte-level vocabularies spell the space before a word
_LETTERS_PER_TOKEN = 3
_OTHER_SCRIPTS = re.compile(r"[^\x00-\u036f\u1e00-\u20ff]+")  # all but Latin letters, punctuation and currencies

Tokens = NDArray[np.void]
"""A row for each token: its `id`, and the `length` and `direction` of its vector."""


class Encoder:
    def __init__(self, model: Path, tokenizer: Path) -> None:
        self.fingerprint = sha256(_LAYOUT + model.read_bytes() + tokenizer.read_bytes()).hexdigest()[:16]
        self._tokenizer = _load_tokenizer(tokenizer)
        self._marker_count = len(self._token_ids(""))
        vocabulary = self._tokenizer.get_vocab()
        ascii_tokens = sum(token.lstrip(_WORD_MARKERS).isascii() for token in vocabulary)
        self._english_only = ascii_tokens > _ENGLISH_VOCABULARY * len(vocabulary)

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # texts are short, and a pool would spin beside the agent
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]
        _, width = self._vectors(self._token_ids("")).shape
        self.token_type = np.dtype([("id", "<i4"), ("length", "<f4"), ("direction", "i1", width)])

    def encode(self, text: str) -> Tokens:
        """Embed one text. There are no batches, since a quantized model's output depends on the rest of its batch."""
        ids = self._token_ids(text)
        vectors = self._vectors(ids)
        tokens = np.empty(len(ids), self.token_type)
        tokens["id"] = ids
        tokens["length"] = np.linalg.norm(vectors, axis=1)
        tokens["direction"] = np.rint(UNIT * vectors / tokens["length"][:, None])
        return tokens

    def legible_part(self, text: str) -> str:
        """The text without the scripts that the model cannot read, all of which look alike to it."""
        return _OTHER_SCRIPTS.sub(" ", text) if self._english_only else text

    def known_share(self, text: str) -> float:
        """The share of the text that is in words the model knows. Other words fall into tokens of a letter or two."""
        if not self._english_only:
            return 1.0
        words = [word for word in spaced(text).split() if not word.isdigit()]
        known = "".join(filter(self._knows, words))
        # Counted in bytes, since one Chinese character says as much as several letters.
        return len(known) / max(len("".join(words).encode()), 1)

    def _knows(self, word: str) -> bool:
        pieces = len(self._token_ids(word)) - self._marker_count
        return word.isascii() and (pieces == 1 or len(word) >= _LETTERS_PER_TOKEN * pieces)

    def _token_ids(self, text: str) -> list[int]:
        without_surrogates = text.encode(errors="replace").decode()
        return list(self._tokenizer.encode(without_surrogates).ids)

    def _vectors(self, token_ids: list[int]) -> NDArray[np.float32]:
        ids = np.array([token_ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        outputs = self._session.run(None, {name: feed[name] for name in self._inputs})
        vectors: NDArray[np.float32] = outputs[0][0]
        return vectors


@cache
def load_encoder(folder: Path | None) -> Encoder | None:
    """The model in `folder`, or else the default from the hub. None, after one warning, if it cannot be had."""
    try:
        if folder is None:
            from huggingface_hub import hf_hub_download

            model, tokenizer = (Path(hf_hub_download(MODEL, name, revision=REVISION)) for name in HUB_FILES)
            return Encoder(model, tokenizer)
        present = (folder / name for name in _MODEL_FILES if (folder / name).is_file())
        return Encoder(next(present, folder / "model.onnx"), folder / "tokenizer.json")
    except Exception as error:  # the hub, the tokenizer and the runtime share no base class
        logger.warning("The embedding model %s did not load, so search uses BM25 alone: %s", folder or MODEL, error)
        return None


def _load_tokenizer(path: Path) -> Any:
    truncation = {"max_length": MAX_TOKENS, "strategy": "LongestFirst", "direction": "Right", "stride": 0}
    spec = json.loads(path.read_bytes()) | {"padding": None, "truncation": truncation}
    tokenizer: Any = Tokenizer.from_str(json.dumps(spec))
    return tokenizer.compile() if sys.version_info >= (3, 11) else tokenizer  # 3.10 has no tokenizers 1.0
