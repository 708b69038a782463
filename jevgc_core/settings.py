"""Every setting, from arguments, a YAML file and `JEVGC_*` variables."""

import json
import os
import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from pydantic_settings import SettingsError as SourceError

from jevgc_core.errors import SettingsError
from jevgc_core.jev import JevSettings

DEFAULT_BUDGET = 100_000
PRICE_PRESETS: dict[str, dict[str, float]] = {
    "anthropic": {"cache_read": 0.1, "cache_write": 1.25},
    "anthropic-1h": {"cache_read": 0.1, "cache_write": 2.0, "cache_seconds": 3600},
    "anthropic-5.5": {"cache_read": 0.05, "cache_write": 1.25},
    "openai": {"cache_read": 0.1, "cache_write": 1.25, "cache_seconds": 1800},
    "free-writes": {"cache_read": 0.1, "cache_write": 1.0},
    "no-cache": {"cache_read": 1.0, "cache_write": 1.0},
}
# Text copied from a web page has no-break spaces in its indents and after its colons. YAML takes them for letters.
_SPACING = re.compile(r"(?:^|(?<=:))[ \xa0]+", re.MULTILINE)


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Prices(_Section):
    """What a cached and a newly cached input token cost, as shares of the plain input price."""

    cache_read: float = Field(default=0.1, ge=0, le=1)
    cache_write: float = Field(default=1.25, ge=1, le=10)
    cache_minimum: int = Field(default=1024, ge=0)
    cache_seconds: float = Field(default=300, gt=0)


class ArchiveSettings(_Section):
    max_content_bytes: int | None = Field(default=None, ge=0)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="JEVGC_", env_nested_delimiter="__", env_ignore_empty=True, extra="forbid", frozen=True
    )

    budget_tokens: int | None = Field(default=None, ge=100)
    store: str | None = Field(default=None, min_length=1, repr=False)  # a URL may hold a password
    model: str | None = Field(default=None, min_length=1)
    cache_markers: bool = True
    summarizer_deadline: float = Field(default=30, gt=0, allow_inf_nan=False)
    relevance_keep_threshold: float = Field(default=0.7, ge=0, le=1)
    recall_tool_name: str = Field(default="recall", pattern=r"^[A-Za-z0-9_-]{1,64}$")
    auto_recall: bool = True
    dense: bool = True
    thinking: Literal["strip", "keep"] = "strip"
    tools: dict[str, Literal["never", "early"]] = {}
    prices: Annotated[Prices, NoDecode] = Prices()
    archive: ArchiveSettings = ArchiveSettings()
    jev: JevSettings = JevSettings()

    @field_validator("prices", mode="before")
    @classmethod
    def _named_prices(cls, value: Any) -> Any:
        if isinstance(value := _preset(value), str):
            raise ValueError(f"the presets are {', '.join(PRICE_PRESETS)}")
        return value

    @field_validator("store", mode="before")
    @classmethod
    def _path_as_text(cls, value: Any) -> Any:
        return os.fspath(value) if isinstance(value, os.PathLike) else value


def _preset(prices: Any) -> Any:
    """A preset's name, or JSON from a variable, as a mapping. Anything else is left as it is."""
    if not isinstance(prices, str):
        return prices
    if prices in PRICE_PRESETS:
        return dict(PRICE_PRESETS[prices])
    return json.loads(prices) if prices.startswith("{") else prices


def _keys(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield prefix + name
        if isinstance(field.default, BaseModel):
            yield from _keys(type(field.default), f"{prefix}{name}.")


KEYS = list(_keys(Settings))


def load_settings(values: dict[str, Any]) -> Settings:
    """Settings from `values`, then from the environment. A mistake names its key."""
    _check_variables()
    _check_names(values)
    if values.get("prices") in list(PRICE_PRESETS):  # as a mapping, it merges with the variables of its section
        values = values | {"prices": _preset(values["prices"])}
    try:
        return Settings(**{key: value for key, value in values.items() if value is not None})
    except ValidationError as error:
        # No cause is kept: pydantic's own message repeats the input, which may be a key.
        raise SettingsError("; ".join(map(_explain, error.errors()))) from None
    except SourceError as error:
        raise SettingsError(f"a JEVGC_* variable cannot be read: {error}") from None


def read_config(path: str | os.PathLike[str], overrides: dict[str, Any] | None = None) -> dict[str, Any]:
    """The file's settings, with `overrides` laid over them key by key."""
    import yaml

    try:
        content = Path(path).expanduser().read_bytes()
        text = content.decode(json.detect_encoding(content))
        text = _SPACING.sub(lambda blanks: " " * len(blanks[0]), text)
        values = yaml.safe_load(text)
        repeated = next(_repeated_keys(yaml.compose(text, yaml.SafeLoader)), None)
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = "use spaces in place of tabs" if r"character '\t'" in str(error.problem) else error.problem
        raise SettingsError(f"{path}, line {line}: {problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise SettingsError(f"{path} is not YAML in UTF-8 or UTF-16: {error}") from None
    if not isinstance(values, dict | None):
        raise SettingsError(f"{path} must hold settings as `key: value` lines")
    if repeated:
        raise SettingsError(f"{path}, line {repeated.start_mark.line + 1}: {repeated.value} is given twice")
    values = {str(key): value for key, value in (values or {}).items()}
    _check_names(values, f"{path}: ")
    merged: dict[str, Any] = _merged(values, overrides or {})
    return merged


def _repeated_keys(node: Any, depth: int = 3) -> Iterator[Any]:
    """PyYAML would keep the last in silence."""
    seen = set()
    for key, value in node.value if depth and node and node.id == "mapping" else ():
        if key.value in seen:
            yield key
        seen.add(key.value)
        yield from _repeated_keys(value, depth - 1)


def _merged(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {key: _merged(under.get(key), value) for key, value in over.items()}


def _check_names(values: dict[str, Any], where: str = "") -> None:
    """pydantic-settings takes some names, such as `_env_file`, as orders to itself."""
    if unknown := [key for key in values if key not in Settings.model_fields]:
        raise SettingsError(where + "; ".join(map(_unknown, unknown)))


def _explain(problem: Any) -> str:
    key = ".".join(map(str, problem["loc"]))
    return _unknown(key) if problem["type"] == "extra_forbidden" else f"setting {key}: {problem['msg']}"


def _unknown(key: str) -> str:
    if "." in key and key in KEYS:
        section, _, name = key.partition(".")
        return f"unknown setting {key}: nest it, as in {section}: {{{name}: ...}}"
    # A key of a section is also looked for without the section, in case that is what was left out.
    names = {known.rpartition(".")[2]: known for known in KEYS if known.count(".") == 1} | {k: k for k in KEYS}
    close = get_close_matches(key.lower(), names, n=1, cutoff=0.55)
    hint = f"did you mean {names[close[0]]}?" if close else f"known are {', '.join(Settings.model_fields)}"
    return f"unknown setting {key}: {hint}"


def _check_variables() -> None:
    """pydantic-settings passes over a misspelt variable in silence."""
    known = [key.replace(".", "__").upper() for key in KEYS]
    for name in os.environ:
        key = name.upper().removeprefix("JEVGC_")
        unknown = name.upper().startswith("JEVGC_") and key.partition("__")[0] not in known
        if unknown and (close := get_close_matches(key, known, n=1)):
            raise SettingsError(f"unknown variable {name}: did you mean JEVGC_{close[0]}?")
