import json
import re

import httpx
import pytest
from playwright.sync_api import expect

from jevgc import JevGC
from jevgc_core.limits import MAX_REQUEST_BYTES, MIB
from tests.cli.helpers import chat, jev_variables, scans, serving, write_json
from tests.fake_jev import KEY, FakeJev
from tests.web.helpers import HOSTILE, assert_fits_a_phone, assert_inert, sent_texts

PIXEL = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"


@pytest.fixture(scope="module")
def url():
    with serving("serve") as url:
        yield httpx.URL(url)


def test_it_starts_on_the_demo_and_searches_as_you_type(page, url):
    page.goto(str(url))
    expect(page.locator("#ours code").first).to_have_text("payments_refund")
    page.get_by_label("Request").fill("track a parcel")
    for side in ("#keywords", "#ours"):
        expect(page.locator(f"{side} code").first).to_have_text("shipping_track")
        expect(page.locator(f"{side} .facts")).to_have_text(re.compile(r"BM25 · [\d.]+ ms · no cost"))
    assert page.locator("meter").count() == 0
    assert_fits_a_phone(page)
    page.get_by_role("link", name="Sample report").click()
    expect(page.locator("h1")).to_contain_text("scripted")


def settled(page):
    expect(page.locator("#compact")).to_have_attribute("aria-busy", "false")


def paste(page, url, history, budget=None):
    page.goto(str(url))
    settled(page)
    page.get_by_label("History").fill(history if isinstance(history, str) else json.dumps(history))
    if budget:
        page.get_by_label("Budget").fill(str(budget))
    settled(page)


@pytest.mark.parametrize("method", ["collect", "compact_history"])
def test_the_slider_sets_the_budget(page, url, method):
    def sent_tokens():
        settled(page)
        return int(re.match(r"[\d,]+", page.locator(".tokens").text_content())[0].replace(",", ""))

    page.goto(str(url))
    page.get_by_label("Method").select_option(method)
    settled(page)
    page.locator("#slider").press("End")
    roomy = sent_tokens()
    page.locator("#slider").fill("1200")
    assert sent_tokens() <= 1200 < roomy
    expect(page.get_by_label("Budget")).to_have_value("1200")
    expect(page.locator(".prompt")).to_contain_text("Roll checkout back")


def test_every_message_is_sent_or_marked_as_left_out_and_every_ref_opens(page, url):
    history = scans(60)
    paste(page, url, history, 3000)
    assert page.get_by_label("History").evaluate("box => box.scrollWidth <= box.clientWidth")
    sent = page.locator(".prompt > div > .message").count()
    for gap in page.locator(".gap summary").all():
        gap.click()
    expect(page.locator(".gap .message")).to_have_count(len(history) - 1 - sent)
    refs = re.findall(r"\br\d{12}\b", "\n".join(sent_texts(page)))
    assert refs
    assert page.locator(".prompt .ref").all_text_contents() == refs
    page.locator(".prompt .ref").first.click()
    assert JevGC.span_id(page.locator(".original pre").text_content()) == refs[0]
    assert_fits_a_phone(page)


def test_with_nothing_collected_all_that_is_sent_is_shown(page, url):
    command = "echo " + "word " * 400
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/gif", "data": PIXEL}}
    reply = [
        {"type": "thinking", "thinking": "Perhaps a shell."},
        {"type": "tool_use", "id": "c", "name": "shell", "input": {"command": command}},
    ]
    history = [
        {"role": "user", "content": [{"type": "text", "text": "Look"}, image]},
        {"role": "assistant", "content": reply},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "ok"}]},
    ]
    paste(page, url, history, 50_000)
    assert sent_texts(page) == ["Look", "Perhaps a shell.", json.dumps({"command": command}), "ok"]
    expect(page.locator(".prompt img")).to_have_js_property("naturalWidth", 1)
    page.get_by_role("button", name="Previous").click()
    assert sent_texts(page) == ["Look"]


def test_going_back_shows_the_result_of_the_paste(page, url):
    paste(page, url, chat(["My own result"]))
    page.get_by_role("link", name="Sample report").click()
    expect(page.locator("h1")).to_contain_text("scripted")
    page.go_back()
    expect(page.get_by_label("History")).to_have_value(re.compile("My own result"))
    expect(page.locator(".prompt")).to_contain_text("My own result")


def test_a_slow_search_shows_that_it_is_working(page, url):
    held = []
    page.route("**/api/search", lambda route: held.append(route))
    page.goto(str(url))
    expect(page.locator("#search").get_by_role("status")).to_be_visible()
    held[0].continue_()
    expect(page.locator("#search").get_by_role("status")).to_be_hidden()


def test_a_pasted_history_stays_text_and_a_bad_one_is_explained(page, url):
    paste(page, url, "[\n{oops")
    expect(page.locator("#compact .error")).to_contain_text("line 2: it is not JSON")
    page.get_by_label("History").fill('[{"role": "assistant", "tool_calls": [{"id": "c", "function": {}}]}]')
    expect(page.locator("#compact .error")).to_contain_text("it lacks the key 'name'")
    page.get_by_label("History").fill(json.dumps(chat([HOSTILE], tool=HOSTILE)))
    expect(page.locator(".prompt pre").nth(2)).to_have_text(HOSTILE)
    expect(page.locator("#compact .error")).to_be_hidden()
    assert_inert(page)


def test_a_broken_jev_leaves_the_local_ranking(page):
    with FakeJev("rubbish") as jev, serving("serve", **jev_variables(jev)) as url:
        page.goto(url)
        page.get_by_role("button", name="Search").click()
        expect(page.locator("#ours code").first).to_have_text("payments_refund")
        expect(page.locator("#ours .facts")).to_contain_text("BM25")
        assert jev.requests


def test_with_a_key_it_shows_probabilities_and_keeps_the_key(page, tmp_path):
    catalog = write_json(tmp_path / "tools.json", [{"name": "brew", "description": f"Make tea {HOSTILE}"}])
    with FakeJev() as jev, serving("serve", JEV_CATALOG=str(catalog), **jev_variables(jev)) as url:
        page.goto(url)
        expect(page.locator(".prompt .rewritten").first).to_be_visible()
        page.get_by_label("Request").fill("tea")
        assert not jev.requests
        with page.expect_response("**/api/search") as answered:
            page.get_by_role("button", name="Search").click()
        expect(page.locator("#ours .chance")).to_have_text("1.00")
        expect(page.locator("#ours .facts")).to_contain_text(re.compile(r"Jev .* \$0\.0"))
        expect(page.locator("#keywords li")).to_contain_text(HOSTILE)
        assert KEY not in page.content() + answered.value.text()
        assert len(jev.requests) == 1
    assert_inert(page)


@pytest.mark.parametrize("path", ["/", "/report", "/api/search", "/api/compact"])
def test_every_path_needs_the_token_and_a_loopback_name(url, path):
    url = url.copy_with(path=path)
    assert url.host == "127.0.0.1"
    assert httpx.get(url.copy_remove_param("token")).status_code == 401
    assert httpx.get(url.copy_set_param("token", "wröng")).status_code == 401
    for headers in ({"Host": "evil.example"}, {"Host": "127.0.0.1.evil.example"}, {"Origin": "null"}):
        assert httpx.get(url, headers=headers).status_code == 403


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("[" * 100_000, "The request"),
        ('{"history": "[]"}', "budget: Field required"),
        (json.dumps({"history": "[" * 100_000, "budget": 500}), "nested more than 100"),
        (json.dumps({"history": json.dumps([chat([])] * 2), "budget": 500}), "one conversation"),
    ],
    ids=["deep request", "no budget", "deep history", "two histories"],
)
def test_a_bad_request_is_explained(url, body, cause):
    response = httpx.post(url.copy_with(path="/api/compact"), content=body)
    assert (response.status_code, cause in response.text) == (400, True)


def test_an_outsize_request_is_refused_even_with_no_stated_length(url):
    chunks = (b" " * MIB for _ in range(MAX_REQUEST_BYTES // MIB + 1))
    assert httpx.post(url.copy_with(path="/api/compact"), content=chunks).status_code == 413
