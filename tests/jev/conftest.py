import asyncio

import pytest


@pytest.fixture(params=["sync", "async"])
def drive(request):
    """Each way of running a flow."""
    if request.param == "sync":
        return lambda judge, flow: judge.run(flow)
    return lambda judge, flow: asyncio.run(judge.arun(flow))
