"""`.env` as people type it. A line that can't be read is named, and never quoted."""

import pytest

from routines.core.env_file import parse_env, salvage_env
from routines.core.errors import InputError
from routines.core.settings import Settings


@pytest.mark.parametrize(
    "line",
    ["my shop s3cr3t99", 'SHOP_TOKEN="s3cr3t99', "SHOP_TOKEN s3cr3t99", "SHOP_TOKEN: s3cr3t99", "=s3cr3t99"],
)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_bad_line_is_named_and_the_other_secrets_stay_hidden(home, line, end):
    (home / ".env").write_bytes(end.join(["# keys", "", line, 'A_KEY="k3yX9q7Lm2Zp"', ""]).encode())
    with pytest.raises(InputError, match=r"\.env, line 3: ") as refusal:
        Settings().env("A_KEY")
    assert "s3cr3t99" not in str(refusal.value)
    assert Settings().redact("k3yX9q7Lm2Zp") == "[hidden]"


def test_the_usual_ways_to_write_a_line_are_read(home):
    (home / ".env").write_text("export A=1\nB = 'x y' # note\nC=\"two\nlines\"\nD=${A}\nE=1\nE=\nF\n")
    assert [Settings().env(name) for name in "ABCDEF"] == ["1", "x y", "two\nlines", "${A}", None, None]


@pytest.mark.parametrize("line", ["ROUTINES_X=“a b”", "ROUTINES_X=\u200ba b", "routines_x=a b"])
def test_a_line_as_an_editor_or_a_paste_leaves_it_is_read_as_it_was_meant(home, line):
    (home / ".env").write_text(line)
    assert Settings().env("ROUTINES_X") == "a b"


@pytest.mark.parametrize(
    "line", ['export P="{}";', "P: {}", 'P="{}', 'K="open\nP="{}"', "P\0=\0{}\0", 'K="open\nP={}\n# P="old"x']
)
def test_the_alarm_finds_a_channel_on_the_very_line_that_is_refused(home, line):
    text = line.format(url := "json://127.0.0.1:1/a?b=c")
    with pytest.raises(InputError, match="line 1"):
        parse_env(text, home)
    assert salvage_env(text)["P"] == url


def test_a_good_line_inside_an_open_quote_is_salvaged_whole():
    assert salvage_env('K="open\nMAIL_PASSWORD="two words;"\n')["MAIL_PASSWORD"] == "two words;"


def test_the_doctor_names_a_bad_line(home, cli):
    (home / ".env").write_text("my shop token\n")
    done = cli("doctor")
    assert done.returncode and ".env, line 1" in done.stdout and "Traceback" not in done.stderr


def test_two_stray_quotes_do_not_swallow_the_settings_between_them(tmp_path):
    text = 'FOO="abc\nexport ROUTINES_NOTIFY_OK=json://example.org\nBAR=x"\n'
    with pytest.raises(InputError, match="line 1"):
        parse_env(text, tmp_path / ".env")
    assert salvage_env(text)["ROUTINES_NOTIFY_OK"] == "json://example.org"
    assert parse_env('PEM="-----\nabc==\n-----"\n', tmp_path / ".env") == {"PEM": "-----\nabc==\n-----"}
