"""The `jev` section of the settings."""

from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, SecretStr, model_validator

Provider = Literal["typesafe", "vercel", "openrouter", "compatible"]


class Limits(BaseModel):
    """What one request may hold. The defaults are Jev's own."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    max_options: int = Field(default=255, ge=2, description="Options in one choice.")
    max_levels: int = Field(default=10, ge=2, description="Levels in one score.")
    max_questions: PositiveInt = Field(default=1000, description="Questions in one request.")
    max_tokens: int = Field(default=32_000, ge=512, description="Tokens in the state plus the longest question.")
    max_request_tokens: int = Field(default=64_000, ge=512, description="Tokens in the state plus all questions.")
    max_body_bytes: int = Field(default=32 * 2**20, ge=2048, description="Bytes in the request body.")


class JevSettings(BaseModel):
    """Where Jev is, and how long to wait for it."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, allow_inf_nan=False)

    enabled: bool = Field(default=True, description="False keeps Jev off even when a key is set.")
    api_key: SecretStr | None = Field(default=None, description="By default, the provider's environment variable.")
    provider: Provider | None = Field(default=None, description="By default, JEV_PROVIDER, then TypeSafe.")
    base_url: str | None = Field(default=None, description="The server's address, without /v1/systemone.")
    model: str | None = Field(default=None, description="By default, the provider's name for the latest Jev.")
    deadline: float = Field(default=2.0, gt=0, le=3600, description="Seconds to wait for Jev, over all tries.")
    retries: int = Field(default=2, ge=0, description="Further tries after an overload or a lost connection.")
    rest_after_failures: PositiveInt = Field(default=3, description="Failures in a row before Jev is left alone.")
    rest_seconds: float = Field(default=60.0, ge=0, description="How long it is then left alone.")
    usd_per_million_tokens: float | None = Field(
        default=None, ge=0, description="The input price, for replies that state no cost. By default, the provider's."
    )
    limits: Limits = Field(default=Limits(), description="Limits that differ from the provider's.")

    def without_key(self) -> dict[str, object]:
        """Give the settings for a copy elsewhere. Where the key was passed in, that copy does without Jev."""
        return self.model_dump(exclude_unset=True, exclude={"api_key"}) | ({"enabled": False} if self.api_key else {})

    @model_validator(mode="before")
    @classmethod
    def _hide_keys(cls, given: object) -> object:
        # An enclosing model may print the input of an error, and a misspelt name may well hold the key.
        if not isinstance(given, Mapping):
            return given
        public = cls.model_fields.keys() - {"api_key"}
        return {
            name: SecretStr(str(value)) if name not in public and isinstance(value, str | int) else value
            for name, value in given.items()
        }
