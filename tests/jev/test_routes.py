import subprocess
import sys

import pytest
from pydantic import BaseModel, ValidationError

from jevgc_core.errors import SettingsError
from jevgc_core.jev import JevClient, JevSettings, connect, resolve_route
from tests.fake_jev import KEY, FakeJev
from tests.jev.helpers import QUESTION

LOCAL = "http://127.0.0.1:9"


@pytest.fixture
def route(monkeypatch):
    def resolve(environment, **settings):
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        return resolve_route(JevSettings(**settings))

    return resolve


@pytest.mark.parametrize(
    "environment",
    [{}, {"AI_GATEWAY_API_KEY": KEY, "OPENROUTER_API_KEY": KEY}, {"JEV_API_KEY": " "}, {"TYPESAFE_BASE_URL": LOCAL}],
)
def test_no_consent_no_client(route, environment):
    assert route(environment) is None
    assert connect(JevSettings()) is None


def test_it_can_be_switched_off(route):
    assert route({"JEV_API_KEY": KEY}, enabled=False) is None


@pytest.mark.parametrize(
    ("environment", "base"),
    [
        ({"JEV_API_KEY": f"{KEY}\r\n"}, "https://api.typesafe.ai"),
        ({"TYPESAFE_API_KEY": KEY, "TYPESAFE_BASE_URL": f"{LOCAL}/v1/systemone/"}, LOCAL),
        ({"JEV_PROVIDER": "Vercel", "AI_GATEWAY_API_KEY": KEY}, "https://ai-gateway.vercel.sh/typesafe"),
        ({"JEV_PROVIDER": "openrouter", "OPENROUTER_API_KEY": KEY, "JEV_API_KEY": "x"}, "https://openrouter.ai/api"),
    ],
)
def test_routes(route, environment, base):
    found = route(environment)
    assert (found.url, found.api_key.get_secret_value()) == (f"{base}/v1/systemone", KEY)
    client = connect(JevSettings())
    assert isinstance(client, JevClient)
    assert KEY not in f"{found} {found!r} {client!r} {vars(client)}"


def test_a_compatible_server_gets_no_key_of_anothers_and_has_its_own_limits(monkeypatch):
    monkeypatch.setenv("TYPESAFE_API_KEY", KEY)
    with FakeJev() as server:
        client = connect(JevSettings(provider="compatible", base_url=server.url, limits={"max_options": 40}))
        assert client.ask("s", QUESTION).cost_usd == 0
    assert "authorization" not in server.headers[0]
    assert (client.route.limits.max_options, client.route.limits.max_questions) == (40, 64)


@pytest.mark.parametrize(
    ("environment", "settings", "cause"),
    [
        ({"JEV_PROVIDER": "vercle"}, {}, "JEV_PROVIDER must be one of"),
        ({"JEV_PROVIDER": "vercel", "JEV_API_KEY": KEY}, {}, "AI_GATEWAY_API_KEY"),
        ({"JEV_API_KEY": f"{KEY}\nmore"}, {}, "JEV_API_KEY holds"),
        ({}, {"provider": "compatible"}, "base_url"),
        ({}, {"base_url": "localhost:11434"}, "base_url"),
        ({}, {"base_url": "http://localhost:port"}, "base_url"),
        ({}, {"base_url": f"http://me:{KEY}@localhost"}, "base_url"),
    ],
)
def test_mistakes_name_the_setting_and_not_the_key(route, environment, settings, cause):
    with pytest.raises(SettingsError, match=cause) as raised:
        route(environment, **settings)
    assert KEY not in str(raised.value)


@pytest.mark.parametrize("given", [{"apikey": KEY}, {"api_key": KEY, "deadline": -1}])
def test_validation_errors_hide_the_key_when_nested(given):
    class Outer(BaseModel):
        jev: JevSettings

    with pytest.raises(ValidationError) as raised:
        Outer(jev=given)
    assert KEY not in f"{raised.value} {raised.value.errors()}"


def test_no_route_loads_no_http_library():
    code = "import sys, jevgc_core.jev as j; j.connect(j.JevSettings()); print({'httpx','tenacity'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
