import pytest

from jevgc import JevGC, SettingsError


def test_no_break_spaces_from_a_web_page_are_spaces(tmp_path):
    (path := tmp_path / "jevgc.yaml").write_text("dense:\xa0false\ntools:\n\xa0\xa0policy:\xa0never\n", "utf-8")
    assert JevGC.from_config(path).settings == JevGC(dense=False, tools={"policy": "never"}).settings


def test_a_tab_is_named(tmp_path):
    (path := tmp_path / "jevgc.yaml").write_text("tools:\n\tpolicy: never\n")
    with pytest.raises(SettingsError, match="line 2: use spaces"):
        JevGC.from_config(path)
