"""Which server is asked, if the user has agreed to any."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from pydantic import SecretStr

from jevgc_core.errors import SettingsError
from jevgc_core.jev.protocol import JevClient
from jevgc_core.jev.settings import JevSettings, Limits


@dataclass(frozen=True)
class _Preset:
    base_url: str
    key_variables: tuple[str, ...]
    model: str = "jev-latest"
    usd_per_million_tokens: float = 0.042
    limits: Limits = field(default_factory=Limits)


_PRESETS = {
    "typesafe": _Preset("https://api.typesafe.ai", ("JEV_API_KEY", "TYPESAFE_API_KEY")),
    "vercel": _Preset("https://ai-gateway.vercel.sh/typesafe", ("AI_GATEWAY_API_KEY",), model="typesafe-ai/jev"),
    "openrouter": _Preset("https://openrouter.ai/api", ("OPENROUTER_API_KEY",)),
    # Ollama's limits, which are the smallest known.
    "compatible": _Preset(
        "", (), usd_per_million_tokens=0, limits=Limits(max_options=26, max_questions=64, max_body_bytes=64 * 1024)
    ),
}


@dataclass(frozen=True)
class Route:
    """A server and what it takes. Neither `str` nor `repr` shows the key."""

    provider: str
    url: str
    model: str
    api_key: SecretStr | None
    key_source: str | None
    usd_per_million_tokens: float
    limits: Limits

    def __str__(self) -> str:
        key = f"key from {self.key_source}" if self.key_source else "no key"
        return f"{self.provider} at {self.url}, model {self.model}, {key}"


def connect(settings: JevSettings) -> JevClient | None:
    """A client for the configured route, or None if the user has agreed to none. Nothing is sent yet."""
    route = resolve_route(settings)
    if route is None:
        return None
    from jevgc_core.jev.client import HttpClient

    return HttpClient(route, settings)


def resolve_route(settings: JevSettings) -> Route | None:
    """The route that the settings and the environment name. A gateway's key alone names none."""
    provider = _provider(settings) if settings.enabled else None
    if provider is None:
        return None
    preset = _PRESETS[provider]
    key_source, key = _key(settings, preset)
    if not key and preset.key_variables:
        raise SettingsError(f"Jev provider {provider} needs a key: set {preset.key_variables[0]} or jev.api_key")
    if key and not re.fullmatch(r"[!-~]+", key):
        raise SettingsError(f"{key_source} holds a space or a character that no key has")
    base_url, model = settings.base_url, settings.model
    if provider == "typesafe":
        base_url, model = base_url or _env("TYPESAFE_BASE_URL"), model or _env("TYPESAFE_DEFAULT_MODEL")
    price = settings.usd_per_million_tokens
    return Route(
        provider=provider,
        url=_endpoint(base_url or preset.base_url),
        model=model or preset.model,
        api_key=SecretStr(key) if key else None,
        key_source=key_source,
        usd_per_million_tokens=preset.usd_per_million_tokens if price is None else price,
        limits=preset.limits.model_copy(update=settings.limits.model_dump(exclude_unset=True)),
    )


def _provider(settings: JevSettings) -> str | None:
    if named := settings.provider or _env("JEV_PROVIDER").lower():
        if named not in _PRESETS:
            raise SettingsError(f"JEV_PROVIDER must be one of {', '.join(_PRESETS)}")
        return named
    if _key(settings, _PRESETS["typesafe"])[1]:
        return "typesafe"
    return "compatible" if settings.base_url else None


def _key(settings: JevSettings, preset: _Preset) -> tuple[str | None, str]:
    """Where the key comes from, and the key."""
    found = [("jev.api_key", settings.api_key.get_secret_value().strip() if settings.api_key else "")]
    found += [(name, _env(name)) for name in preset.key_variables]
    return next(((source, key) for source, key in found if key), (None, ""))


def _endpoint(base_url: str) -> str:
    base_url = base_url.strip()
    try:
        parts = urlsplit(base_url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    # The address is logged, so it may not carry a password or a token.
    if not valid or re.search(r"[@?#\s]", base_url):
        raise SettingsError("jev.base_url (or TYPESAFE_BASE_URL) must be an http(s) address with no user or query")
    return base_url.rstrip("/").removesuffix("/v1/systemone") + "/v1/systemone"


def _env(name: str) -> str:
    return os.environ.get(name, "").strip()
