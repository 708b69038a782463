HOSTILE = (
    """</pre></script></textarea>"'><img src=x onerror="window.owned=1"><script>window.owned=1</script>{{ 7*7 }}"""
)


def assert_inert(page):
    assert page.evaluate("window.owned") is None
    assert page.locator("img").count() == 0


def assert_fits_a_phone(page):
    page.set_viewport_size({"width": 320, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 320")


def sent_texts(page):
    """Give each text of the prompt that is on show."""
    return page.locator(".prompt:visible > div > .message pre").all_text_contents()


def go_to_call(page, call):
    page.locator(".viewer:visible").get_by_role("slider", name="Call").fill(str(call))
