"""A sentence-embedding model on ONNX Runtime, and the disk cache of what it made."""

import json
import logging
import sqlite3
import sys
from collections.abc import Sequence
from contextlib import closing
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from jevgc_core.chat import encode

logger = logging.getLogger("jevgc")

MODEL = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
MAX_TOKENS = 128
_MODEL_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_LAYOUT = b"1"  # of a cached row; a new one starts a new cache file
_SAVE_EVERY = 200

Tokens = NDArray[np.void]
"""A row for each token: its `id`, and its vector as `length` times `direction` / 127."""


class Encoder:
    def __init__(self, model: Path, tokenizer: Path) -> None:
        self.fingerprint = sha256(_LAYOUT + model.read_bytes() + tokenizer.read_bytes()).hexdigest()[:16]
        cut = {"max_length": MAX_TOKENS, "strategy": "LongestFirst", "direction": "Right", "stride": 0}
        spec = json.loads(tokenizer.read_bytes()) | {"padding": None, "truncation": cut}
        reader: Any = Tokenizer.from_str(json.dumps(spec))
        self._tokenizer = reader.compile() if sys.version_info >= (3, 11) else reader  # 3.10 has no tokenizers 1.0
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # texts are short, and a pool would spin beside the agent
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]
        _, self._width = self._run("")[1].shape
        self._row = np.dtype([("id", "<i4"), ("length", "<f4"), ("direction", "i1", self._width)])

    def encode(self, text: str) -> Tokens:
        """One text at a time, since a quantized model's output depends on the rest of its batch."""
        ids, vectors = self._run(text)
        tokens = np.empty(len(ids), self._row)
        tokens["id"], tokens["length"] = ids, np.linalg.norm(vectors, axis=1)
        tokens["direction"] = np.rint(127 * vectors / tokens["length"][:, None])
        return tokens

    def encode_cached(self, texts: Sequence[str], folder: Path) -> list[Tokens]:
        """Texts are cached one by one, so a changed catalog pays only for what changed."""
        done: list[Tokens] = []
        try:
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            with closing(sqlite3.connect(folder / f"embeddings-{self.fingerprint}.db")) as db:
                db.execute("CREATE TABLE IF NOT EXISTS embeddings (key BLOB PRIMARY KEY, tokens BLOB NOT NULL)")
                for start in range(0, len(texts), _SAVE_EVERY):
                    done += self._through(db, texts[start : start + _SAVE_EVERY])
        except (OSError, sqlite3.Error, ValueError) as error:
            logger.warning("The embedding cache in %s cannot be used (%s); embedding without it.", folder, error)
        return done + [self.encode(text) for text in texts[len(done) :]]

    def _through(self, db: sqlite3.Connection, texts: Sequence[str]) -> list[Tokens]:
        found, new = [], []
        for text in texts:
            key = sha256(encode(text)).digest()
            row = db.execute("SELECT tokens FROM embeddings WHERE key = ?", [key]).fetchone()
            found.append(np.frombuffer(row[0], self._row) if row else self.encode(text))
            if not row:
                new.append((key, found[-1].tobytes()))
        with db:
            db.executemany("INSERT OR IGNORE INTO embeddings VALUES (?, ?)", new)
        return found

    def _run(self, text: str) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        ids = np.array([self._tokenizer.encode(text.encode(errors="replace").decode()).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return ids[0], self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]


@cache
def load_encoder(folder: Path | None) -> Encoder | None:
    """The model in `folder`, or else the default from the hub. None, after one warning, if it cannot be had."""
    try:
        if folder is None:
            from huggingface_hub import hf_hub_download

            names = (_MODEL_FILES[0], "tokenizer.json")
            return Encoder(*(Path(hf_hub_download(MODEL, name, revision=REVISION)) for name in names))
        model = next((folder / name for name in _MODEL_FILES if (folder / name).is_file()), folder / "model.onnx")
        return Encoder(model, folder / "tokenizer.json")
    except Exception as error:  # the hub, the tokenizer and the runtime share no base class
        logger.warning("The embedding model %s did not load, so search uses BM25 alone: %s", folder or MODEL, error)
        return None
