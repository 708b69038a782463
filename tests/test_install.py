"""The project as users install it, away from the checkout. Run by `make test-install`.

The wheel is built from the working tree. The git URL gives the last commit.
"""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.providers.base import tool_loop
from tests.providers.openai_responses import OpenAIResponsesServer
from tests.store.postgres import Postgres, programs

pytestmark = pytest.mark.install

ROOT = Path(__file__).parents[1]
PYTHONS = [path for path in os.environ.get("INSTALL_PYTHONS", "").split(os.pathsep) if path] or [sys.executable]

COLLECT = """
import logging, os, sys

reached = []
sys.addaudithook(lambda event, arguments: event in ("socket.getaddrinfo", "socket.connect") and reached.append(event))

from jevgc import JevGC, JevSearch, load_catalog
from jevgc.demo import CATALOG, sample_run

with JevGC(budget_tokens=4000) as gc:
    view = gc.collect(sample_run().messages, thread="t1")
    assert view.tokens <= 4000 < view.original_tokens
    assert gc.restore(view.messages, thread="t1") == sample_run().messages
    assert gc.stats().failures == 0
assert JevSearch(load_catalog(CATALOG), ranker="bm25").search("refund a charge").hits[0].name == "payments_refund"
assert not reached or os.environ["JEVGC_STORE"].startswith("postgresql")
assert not logging.root.handlers and not logging.getLogger("jevgc").handlers
"""
MCP_CLIENT = """
import asyncio, sys
from mcp import Client, StdioServerParameters, stdio_client

async def main():
    server = StdioServerParameters(command=sys.executable, args=["-m", "jevgc", "mcp"])
    async with Client(stdio_client(server)) as client:
        print((await client.call_tool("search_tools", {"query": "refund a charge"})).structured_content)

asyncio.run(main())
"""
PLAYGROUND = """
import httpx, subprocess, sys

with subprocess.Popen([sys.executable, "-m", "jevgc", "serve"], stdout=subprocess.PIPE, text=True) as server:
    try:
        print(httpx.get(server.stdout.readline().strip(), follow_redirects=True, timeout=60).raise_for_status().text)
    finally:
        server.terminate()
"""
OPENAI_AGENTS = """
from agents import Agent, Runner, function_tool
from jevgc import JevGC
from jevgc_openai_agents import with_jev

@function_tool
def read(n: int) -> str:
    return f"page {n} " * 400

gc = JevGC(budget_tokens=4000)
agent = with_jev(Agent("clerk", model="gpt-5.2", tools=[read]), gc)
print(Runner.run_sync(agent, "Read the log.", max_turns=20).final_output, gc.stats().collections > 0)
"""
PYDANTIC_AI = """
from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel
from jevgc_pydantic_ai import JevCapability

capability = JevCapability()
print(Agent(TestModel(), capabilities=[capability]).run_sync("Hello.").output, capability.gc.stats().calls)
"""
LOADED_BY_IMPORT = "import sys; before = set(sys.modules); import jevgc; print(*set(sys.modules) - before)"
FIRST_USE = {
    "langgraph": ["python", "-c", "import jevgc_langgraph"],
    "openai-agents": ["python", "-c", "import jevgc_openai_agents"],
    "pydantic-ai": ["python", "-c", "import jevgc_pydantic_ai"],
    "strands": ["python", "-c", "import jevgc_strands"],
    "semantic": ["python", "-c", "import jevgc; jevgc.JevSearch([], ranker='hybrid')"],
    "mcp": ["jev-gc", "mcp"],
    "web": ["jev-gc", "replay", "--sample", "--html", "report.html"],
    "postgres": ["python", "-c", "import jevgc; jevgc.JevGC(store='postgresql+psycopg://127.0.0.1:1/none')"],
}


def run(*command, succeeds=True, **options):
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=600, **options)
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done.stdout if succeeds else done.stderr


@dataclass
class Venv:
    folder: Path
    python: str
    source: str

    def install(self, extra="", *options):
        run(find_uv_bin(), "venv", "--clear", "--python", self.python, self.folder)
        requirement = f"jev-gc[{extra}] @ {self.source}"
        run(find_uv_bin(), "pip", "install", "--python", self.folder, requirement, *options)

    def __call__(self, program, *arguments, succeeds=True, **variables):
        # Compiled modules outlive the venv, which spares most of the time.
        compiled = {"PYTHONPYCACHEPREFIX": f"{self.folder}-compiled", "PYTHONDONTWRITEBYTECODE": ""}
        variables = os.environ | compiled | variables
        return run(self.folder / "bin" / program, *arguments, succeeds=succeeds, env=variables)


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(find_uv_bin(), "build", "--out-dir", folder, ROOT)  # the wheel is built from the sdist
    return {"wheel": next(folder.glob("*.whl")).as_uri(), "git": f"git+{ROOT.as_uri()}"}


@pytest.fixture(params=PYTHONS, ids=lambda path: Path(path).name)
def python(request):
    return request.param


@pytest.fixture
def source():
    return "wheel"


@pytest.fixture
def venv(python, source, sources, tmp_path_factory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    return Venv(tmp_path_factory.getbasetemp() / f"venv-{PYTHONS.index(python)}", python, sources[source])


def base(venv, request):
    venv("python", "-c", COLLECT)
    assert "bill" in venv("jev-gc", "replay", "--sample").lower()


def langgraph(venv, request):
    assert "31 model calls sent" in venv("python", ROOT / "examples" / "langchain_agent.py")


def openai_agents(venv, request):
    with OpenAIResponsesServer(tool_loop(12)) as server:
        assert "done True" in venv("python", "-c", OPENAI_AGENTS, OPENAI_BASE_URL=server.url, OPENAI_API_KEY="dummy")


def pydantic_ai(venv, request):
    assert re.fullmatch(r'{"recall":"Give a ref.*"} 2\n', venv("python", "-c", PYDANTIC_AI))


def strands(venv, request):
    assert "crate C0-41 cleared gate 41" in venv("python", ROOT / "examples" / "strands_agent.py")


def semantic(venv, request):
    request.getfixturevalue("embedding_model")
    found = json.loads(venv("jev-gc", "search", "--json", "give the buyer his money back", JEV_SEARCH_RANKER="auto"))
    assert found["source"] == "hybrid"
    assert "payments_refund" in [hit["name"] for hit in found["hits"]]


def mcp(venv, request):
    assert "payments_refund" in venv("python", "-c", MCP_CLIENT)


def web(venv, request):
    venv(*FIRST_USE["web"])
    assert "plotly" in Path("report.html").read_text(encoding="utf-8")
    assert "playground" in venv("python", "-c", PLAYGROUND).lower()


def postgres(venv, request):
    if programs() is None:
        pytest.skip("PostgreSQL's server is not installed")
    with Postgres() as server:
        venv("python", "-c", COLLECT, JEVGC_STORE=server.new_database("installed"))


EXTRAS = [langgraph, openai_agents, pydantic_ai, strands, semantic, mcp, web, postgres]


def extra_of(feature):
    return feature.__name__.replace("_", "-")


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("feature", [base, *EXTRAS])
def test_each_extra_works_alone(venv, feature, request):
    venv.install("" if feature is base else extra_of(feature))
    base(venv, request)
    if feature is not base:
        feature(venv, request)


@pytest.mark.parametrize("python", PYTHONS[:1], ids=["oldest-python"])
@pytest.mark.parametrize("feature", [base, *EXTRAS])
def test_the_lower_bounds_work(venv, feature, request):
    venv.install()
    # A bound is "direct" only when it is read from pyproject.toml.
    extra = [] if feature is base else ["--extra", extra_of(feature)]
    lowest = ["--resolution", "lowest-direct", "--upgrade", "--only-binary", ":all:", *extra]
    run(find_uv_bin(), "pip", "install", "--python", venv.folder, "-r", ROOT / "pyproject.toml", *lowest)
    feature(venv, request)


def test_a_missing_extra_is_named_with_the_way_to_get_it(venv):
    venv.install()
    for extra, command in FIRST_USE.items():
        assert f'pip install ".[{extra}]"' in venv(*command, succeeds=False)


def test_with_every_extra_the_import_loads_none_and_types_ship(venv):
    venv.install("all")
    loaded = venv("python", "-c", LOADED_BY_IMPORT).split()
    assert [name for name in loaded if name.partition(".")[0] not in sys.stdlib_module_names] == ["jevgc"]

    Path("user.py").write_text(
        "from jevgc import JevGC\nfrom jevgc_aisdk import jev_prepare_step\nfrom jevgc_langgraph import JevMiddleware\n"
        "from jevgc_openai_agents import with_jev\nfrom jevgc_pydantic_ai import JevCapability\n"
        "from jevgc_strands import JevHooks\nreveal_type(JevGC().collect([]).tokens)\n"
    )
    report = run(sys.executable, "-m", "mypy", "--strict", "--python-executable", venv.folder / "bin/python", "user.py")
    assert 'Revealed type is "int"' in report
