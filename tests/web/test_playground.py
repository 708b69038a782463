import json
import re

import httpx
import pytest
from playwright.sync_api import expect

from jevgc_core.limits import MAX_REQUEST_BYTES, MIB
from tests.cli.helpers import chat, jev_variables, serving, write_json
from tests.fake_jev import KEY, FakeJev
from tests.web.helpers import HOSTILE, assert_fits_a_phone, assert_inert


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


@pytest.mark.parametrize("method", ["collect", "compact_history"])
def test_the_slider_sets_the_budget(page, url, method):
    def sent_tokens():
        expect(page.locator("#compact")).to_have_attribute("aria-busy", "false")
        return int(re.search(r"([\d,]+) tokens", page.locator("#after").text_content())[1].replace(",", ""))

    page.goto(str(url))
    page.get_by_label("Method").select_option(method)
    page.get_by_role("slider").press("End")
    roomy = sent_tokens()
    page.get_by_role("slider").fill("1200")
    assert sent_tokens() <= 1200 < roomy
    expect(page.locator("#messages")).to_contain_text("Roll checkout back")


def test_a_pasted_history_stays_text_and_a_bad_one_is_explained(page, url):
    page.goto(str(url))
    page.get_by_label("History").fill("[\n{oops")
    expect(page.locator("#compact .error")).to_contain_text("line 2: it is not JSON")
    page.get_by_label("History").fill(json.dumps(chat([HOSTILE], tool=HOSTILE)))
    expect(page.locator("#messages pre").nth(2)).to_have_text(HOSTILE)
    expect(page.locator("#compact .error")).to_be_hidden()
    assert_inert(page)


def test_with_a_key_it_shows_probabilities_and_keeps_the_key(page, tmp_path):
    catalog = write_json(tmp_path / "tools.json", [{"name": "brew", "description": f"Make tea {HOSTILE}"}])
    with FakeJev() as jev, serving("serve", JEV_CATALOG=str(catalog), **jev_variables(jev)) as url:
        page.goto(url)
        expect(page.locator("#messages .changed").first).to_be_visible()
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
