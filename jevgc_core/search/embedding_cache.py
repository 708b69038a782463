"""A disk cache of embeddings, text by text, so that a changed catalog pays only for what changed."""

import logging
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from hashlib import sha256
from pathlib import Path

import numpy as np

from jevgc_core.search.encoder import Encoder, Tokens

logger = logging.getLogger("jevgc")

_SAVE_EVERY = 200


def encode_cached(encoder: Encoder, texts: Sequence[str], folder: Path) -> list[Tokens]:
    """The tokens of each text. A cache that cannot be used costs a warning and time."""
    done: list[Tokens] = []
    try:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        with closing(sqlite3.connect(folder / f"embeddings-{encoder.fingerprint}.db")) as db:
            db.execute("CREATE TABLE IF NOT EXISTS embeddings (key BLOB PRIMARY KEY, tokens BLOB NOT NULL)")
            for start in range(0, len(texts), _SAVE_EVERY):
                done += _encode_batch(encoder, texts[start : start + _SAVE_EVERY], db)
    except (OSError, sqlite3.Error, ValueError) as error:
        logger.warning("The embedding cache in %s cannot be used (%s); embedding without it.", folder, error)
    return done + [encoder.encode(text) for text in texts[len(done) :]]


def _encode_batch(encoder: Encoder, texts: Sequence[str], db: sqlite3.Connection) -> list[Tokens]:
    encoded, new_rows = [], []
    for text in texts:
        key = sha256(text.encode(errors="surrogatepass")).digest()
        row = db.execute("SELECT tokens FROM embeddings WHERE key = ?", [key]).fetchone()
        if row:
            tokens = np.frombuffer(row[0], encoder.token_type)
        else:
            tokens = encoder.encode(text)
            new_rows.append((key, tokens.tobytes()))
        encoded.append(tokens)
    with db:
        db.executemany("INSERT OR IGNORE INTO embeddings VALUES (?, ?)", new_rows)
    return encoded
