"""How to rank locally. Each setting is an argument of `JevSearch`, or a JEV_SEARCH_* variable."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import platformdirs
from pydantic import Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from jevgc_core.errors import SettingsError

RankerName = Literal["auto", "bm25", "hybrid"]
_SEMANTIC_EXTRA = ("onnxruntime", "tokenizers", "huggingface_hub")


class SearchSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="JEV_SEARCH_", env_ignore_empty=True, frozen=True)

    ranker: RankerName = "auto"
    model: Path | None = None
    cache: Path = Field(default_factory=lambda: platformdirs.user_cache_path("jev-gc"))

    @field_validator("model", "cache")
    @classmethod
    def _expand(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().absolute()

    @property
    def wants_embeddings(self) -> bool:
        if self.ranker == "auto":
            return self.model is not None or all(map(find_spec, _SEMANTIC_EXTRA))
        return self.ranker == "hybrid"


def load_search_settings(**values: Any) -> SearchSettings:
    try:
        return SearchSettings(**{key: value for key, value in values.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        key = str(problem["loc"][0])
        raise SettingsError(f"setting {key} (JEV_SEARCH_{key.upper()}): {problem['msg']}") from None
