HOSTILE = (
    """</pre></script></textarea>"'><img src=x onerror="window.owned=1"><script>window.owned=1</script>{{ 7*7 }}"""
)


def assert_inert(page):
    assert page.evaluate("window.owned") is None
    assert page.locator("img").count() == 0


def assert_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.reload()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
