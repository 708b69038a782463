import shutil

import pytest

from jevgc import InputError, JevSearch, SkillLibrary, ToolSelector, load_skills_from_dir
from jevgc_core.search.skill_library import LOAD_SKILL_SPEC
from tests.search.helpers import TOOLS, assistant, names, user

CLEAN = "---\nname: pdf-forms\ndescription: Fill in PDF forms\n---\n# Steps\n\n---\nUse pypdf.\n"
GIFS = "---\ndescription: Make animated GIFs\n---\nUse ffmpeg."


def hint(library, text):
    return library.hints([user(text)]).get(0, "")


def write(folder, content=CLEAN, path="pdf/SKILL.md"):
    (folder / path).parent.mkdir(exist_ok=True)
    (folder / path).write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n" + CLEAN.replace("---\n", "--- \n", 2),
    ],
)
def test_however_it_was_saved(tmp_path, content):
    write(tmp_path)
    expected = load_skills_from_dir(tmp_path)
    assert expected[0]["body"] == "# Steps\n\n---\nUse pypdf."
    write(tmp_path, content)
    assert load_skills_from_dir(tmp_path) == expected


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("Use when: a form is open", "Use when: a form is open"),
        ("[Beta] Fill forms", "[Beta] Fill forms"),
        ("[forms]", "[forms]"),
        ('"Forms" and more', '"Forms" and more'),
        (">-\n  Fill\n  forms", "Fill forms"),
        ("|\n  Fill: all\n\n  forms", "Fill: all forms"),
        ("Fill\n  forms. Use when: asked", "Fill forms. Use when: asked"),
        ("Fill\nforms", "Fill forms"),
        ("'It''s: fine'\nargument-hint: [a] [b]", "It's: fine"),
        ("Fill C# forms for issue #12", "Fill C# forms for issue #12"),
        ('"Fill forms" # a comment', "Fill forms"),
        ("yes", "yes"),
    ],
)
def test_descriptions_as_people_type_them(tmp_path, typed, expected):
    write(tmp_path, f"---\ndescription: {typed}\nlicense: MIT\n---\nBody")
    assert [(skill["name"], skill["description"]) for skill in load_skills_from_dir(tmp_path)] == [("pdf", expected)]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("# Notes", "frontmatter"),
        ("---\nname: x\n", "frontmatter"),
        ("---\nname: x\n---\n", "no description"),
        (CLEAN, "same name"),
        (b"---\ndescription: caf\xe9\n---\n", "utf-8"),
        (CLEAN + "x" * 2**20, "1 MiB"),
    ],
    ids=lambda value: str(value)[:15],
)
def test_a_skipped_file_is_named_and_the_rest_load(tmp_path, caplog, content, reason):
    write(tmp_path)
    write(tmp_path, content, "second.md")
    assert [skill["name"] for skill in load_skills_from_dir(tmp_path)] == ["pdf-forms"]
    (warning,) = caplog.messages
    assert str(tmp_path / "second.md") in warning
    assert reason in warning


@pytest.mark.parametrize("load", [load_skills_from_dir, SkillLibrary])
def test_a_missing_folder(tmp_path, load):
    with pytest.raises(InputError, match="not a folder"):
        load(tmp_path / "nowhere")


def test_published_skills(data):
    skills = load_skills_from_dir(data / "skills")
    assert len(skills) == len(list(data.glob("skills/*/SKILL.md"))) > 30
    assert names(JevSearch(skills, kind="skill").search("make an animated GIF for Slack"))[0] == "slack-gif-creator"
    library = SkillLibrary(skills)
    assert "gh-fix-ci" in hint(library, "The GitHub Actions checks on my PR are failing, fix them")
    assert [hint(library, text) for text in ("thanks, go ahead", "What is the capital of Peru?")] == ["", ""]


def test_load_skill_and_finding_the_others(tmp_path):
    write(tmp_path)
    write(tmp_path, GIFS, "gifs.md")
    library = SkillLibrary(tmp_path)
    assert library.load_skill("pdf-forms").endswith("Use pypdf.")
    assert "- gifs: Make animated GIFs" in library.load_skill("an animation")
    assert library.load_skill("../pdf/SKILL.md").startswith("No skill")
    assert library.load_skill("").endswith("gifs, pdf-forms")
    assert "load_skill" in ToolSelector().select([user("hi")], [*TOOLS, LOAD_SKILL_SPEC], cache_lost=True).names


def test_a_changed_folder_is_seen_and_earlier_hints_stay(tmp_path):
    write(tmp_path)
    library = SkillLibrary(tmp_path)
    history = [user("fill this PDF form"), assistant("Done"), user("make an animated GIF")]
    sent = library.hints(history)
    assert list(sent) == [0]
    assert SkillLibrary(tmp_path).hints(history) == sent

    shutil.rmtree(tmp_path / "pdf")
    write(tmp_path, GIFS, "gifs.md")
    later = library.hints([*history, assistant("I cannot"), user("make an animated GIF")])
    assert later == {**sent, 4: hint(library, "animated GIF")}
    assert "gifs" in later[4]
    assert library.load_skill("gifs").endswith("Use ffmpeg.")
    assert library.load_skill("pdf-forms").startswith("No skill")
