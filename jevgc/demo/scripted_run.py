"""A shop's agent traces double charges. Every line is scripted and every record made up: no model wrote this run."""

import json
from random import Random
from typing import Any

from jevgc_core.replay.transcript import Transcript

_PRICED_AS = "gpt-5.2"
_CITIES = ("Rotterdam", "Lyon", "Porto", "Gdansk", "Turin", "Malmo", "Graz", "Ghent")
_GOODS = ("kettle", "desk lamp", "wool throw", "chef's knife", "planter", "wall clock", "doormat", "teapot")
_SOURCE = '''\
"""Take the payment for an order."""

from uuid import uuid4

from checkout.gateway import GatewayTimeout, gateway

MAX_ATTEMPTS = 3


def capture_payment(order):
    for attempt in range(MAX_ATTEMPTS):
        try:
            return gateway.charge(order.total_cents, order.card, idempotency_key=uuid4().hex)
        except GatewayTimeout:
            order.log("capture timed out", attempt=attempt)
    raise GatewayTimeout(order.id)
'''
_FAILURE = """\
Traceback (most recent call last):
  File "tests/test_capture.py", line 58, in test_retry_charges_once
    assert len(gateway.charges) == 1
AssertionError: 2 charges for one order: each attempt sent a new idempotency_key
1 failed, 60 passed"""


class _Script:
    def __init__(self) -> None:
        self.random = Random(7)
        self.messages: list[dict[str, Any]] = []

    def say(self, role: str, text: str) -> None:
        self.messages.append({"role": role, "content": text})

    def call(self, thought: str, tool: str, result: Any, **arguments: Any) -> None:
        call_id, function = f"call_{len(self.messages)}", {"name": tool, "arguments": json.dumps(arguments)}
        calls = [{"id": call_id, "type": "function", "function": function}]
        text = result if isinstance(result, str) else json.dumps(result, indent=2)
        self.messages.append({"role": "assistant", "content": thought, "tool_calls": calls})
        self.messages.append({"role": "tool", "tool_call_id": call_id, "content": text})

    def name(self, prefix: str) -> str:
        return f"{prefix}_{self.random.getrandbits(24):06x}"

    def order(self) -> dict[str, Any]:
        return {
            "order_id": self.name("ord"),
            "customer_id": self.name("cus"),
            "city": self.random.choice(_CITIES),
            "item": self.random.choice(_GOODS),
            "total_cents": self.random.randrange(1500, 24000, 50),
            "status": self.random.choice(("paid", "packed", "shipped")),
        }

    def log(self, order_id: str, charges: list[str]) -> str:
        paths = ("GET /cart", "GET /products", "POST /cart/lines", "GET /shipping/quote")
        events = [
            f"INFO  {self.random.choice(paths)} 200 in {self.random.randint(8, 140)} ms request={self.name('req')}"
            for _ in range(56)
        ]
        events[30:30] = [
            f"ERROR capture_payment GatewayTimeout after 5000 ms order={order_id} charge={charges[0]}",
            f"WARN  capture_payment retrying order={order_id} charge={charges[1]} attempt=1",
        ]
        return "\n".join(f"09:{14 + at // 60}:{at % 60:02} {event}" for at, event in enumerate(events))


def sample_run() -> Transcript:
    script = _Script()
    orders = [script.order() for _ in range(40)]
    doubled = [(order, [script.name("ch"), script.name("ch")]) for order in orders[2::4]]
    script.say("system", "You look after an online shop's orders and payments. Check before you refund.")
    script.say("user", "Some customers were charged twice this morning. Find out why, and refund the extra charges.")
    script.call("I'll start with today's orders.", "orders_search", orders, since="today")
    releases = [{"release": f"2.{41 - at}.0", "commit": script.name("git"), "days_ago": 3 * at} for at in range(12)]
    script.call("Did anything ship today?", "deploys_list", releases, service="checkout")
    twice = [{"order_id": order["order_id"], "charges": 2} for order, _ in doubled]
    sql = "select order_id, count(*) as charges from charges group by 1 having count(*) > 1"
    script.call("Now the orders with more than one charge.", "analytics_run_sql", twice, sql=sql)
    for order, charges in doubled:
        order_id, log = order["order_id"], script.log(order["order_id"], charges)
        script.call(f"What happened to {order_id}?", "logs_search", log, service="checkout", text=order_id)
        refund = {"refund_id": script.name("re"), "charge_id": charges[1], "amount_cents": order["total_cents"]}
        script.call("A timeout, then a second charge. I'll refund it.", "payments_refund", refund, charge_id=charges[1])
    script.call("Each retry became a new charge. Why?", "repo_read_file", _SOURCE, path="checkout/capture.py")
    passes = "".join(f"tests/test_checkout.py::test_case_{number} PASSED\n" for number in range(60))
    script.call("The key changes on each attempt. Does a test see it?", "repo_run_tests", passes + _FAILURE)
    script.say("assistant", "A retry after a gateway timeout sends a new idempotency key. I refunded all ten orders.")
    script.say("user", "Thanks. Roll checkout back, and open a ticket for each of the first three customers.")
    script.call("Back to the last good release.", "deploys_roll_back", "Done", service="checkout", release="2.40.0")
    for order, _ in doubled[:3]:
        ticket = {"ticket_id": script.name("tic"), "status": "open"}
        script.call("", "tickets_create", ticket, customer_id=order["customer_id"], summary="Charged twice; refunded")
    script.say("assistant", "Checkout is back on 2.40.0, and the three tickets are open.")
    return Transcript("Double charges (a scripted run)", script.messages, model=_PRICED_AS)
