"""A variable that nothing would fill in is named when its routine is saved, and by the doctor."""

import pytest

from tests.support.fixtures import routine

SHOWS = 'printf %s "${SHOP_PW}"'


def source(command, **options):
    return {"sources": [{"command": command, **options}]}


def said(app, prompt="Hello", **keys):
    saved = app.save("job", routine(prompt, schedule="daily at 7", model="none", **keys))
    problems = [f"{each.problem} {each.fix}" for each in app.doctor() if each.kind == "key"]
    return [note for note in saved.notes if "SHOP" in note], problems


@pytest.fixture(autouse=True)
def shop(app):
    app.settings.set_env("SHOP_PW", "Zebra77horse")
    app.settings.set_env("SHOP", "corner")


@pytest.mark.parametrize(
    ("keys", "fix"),
    [
        (source(SHOWS), "`env: [SHOP_PW]` to that source"),
        (source("echo $SHOP"), "`env: [SHOP]` to that source"),
        (source(SHOWS) | {"env": ["SHOP_PW"]}, "to that source"),
        (source('SHOP_PW="$SHOP_PW" env'), "to that source"),
        (source("sh -c 'echo $SHOP_PW'"), "to that source"),
        (source("echo \"it's $SHOP_PW, isn't it\""), "to that source"),
        (source("echo ${SHOP_TOKEN}"), "`env: [SHOP_TOKEN]`"),
        (source("echo 'me:${SHOP_PW}'", env=["SHOP_PW"]), "double quotes"),
        (source("echo $SHOP_TOKEN", env=["SHOP_TOKEN"]), "Add a line SHOP_TOKEN="),
        (source("echo \"Orders: $(echo 'Bearer $SHOP_PW')\"", env=["SHOP_PW"]), "double quotes"),
        (source("echo '$SHOP_PW' | grep -v docker | cat", env=["SHOP_PW"]), "double quotes"),
        (source("sh fetch.sh '$SHOP_PW'", env=["SHOP_PW"]), "double quotes"),
        (source("cat <<'END'\n$SHOP_PW\nEND\n", env=["SHOP_PW"]), "double quotes"),
        (source("echo \"To do. Now:\"; echo $SHOP_PW | jq '(. | length)'"), "to that source"),
        (source("jq -n --arg SHOP_PW \"$SHOP_PW\" '$SHOP_PW'"), "to that source"),
        ({"prompt": "The shop is ${SHOP}.", "env": ["SHOP"]}, "sent as written"),
        ({"only_if": {"command": SHOWS}}, "to the routine"),
        ({"deliver": [{"command": SHOWS}]}, "to the routine"),
        ({"prompt": "The password is ${SHOP_PW}."}, "sent as written"),
    ],
)
def test_a_name_that_would_not_be_filled_in_is_told_with_its_fix(app, keys, fix):
    [note], [problem] = said(app, **keys)
    assert fix in note and fix in problem and "Zebra" not in note + problem


@pytest.mark.parametrize(
    "keys",
    [
        source(SHOWS, env=["SHOP_PW"]),
        source("sh -c 'echo $SHOP_PW'", env=["SHOP_PW"]),
        source("SHOP_TOKEN=$(cat token); echo $SHOP_TOKEN $HOME $PWD ${TODAY} $LAST_RUN"),
        source('for SHOP in a b; do echo "$SHOP"; done'),
        source('. ./keys && echo "$SHOP_TOKEN"'),
        source("echo \\$SHOP_PW | awk '{print $NF}'  # not $SHOP"),
        source("true ssh nas 'echo $SHOP_PW'"),
        source("bash -euo pipefail -c 'echo \"$SHOP_PW\"'; flock a -c 'echo $SHOP_PW'", env=["SHOP_PW"]),
        source("cat <<END | cat\nprint('$SHOP_PW')\nEND\necho it\\'s", env=["SHOP_PW"]),
        source("echo ${SHOP_TOKEN:-$SHOP_PW} 'query($SHOP_KEY: ID)'", env=["SHOP_PW"]),
        source("export $(cat keys); sh -c 'echo $SHOP_PW'"),
        source("echo ${SHOP_TOKEN:+yes} $SHOP_DEBUG", env=["SHOP_DEBUG", "SHOP_TOKEN"]),
        source("sh -c \\\n  'echo $SHOP_PW'; sed 's/${SHOP}/'$SHOP/", env=["SHOP_PW", "SHOP"]),
        source("echo $ANTHROPIC_API_KEY", metered="anthropic"),
        {"deliver": [{"command": f"{SHOWS} $ROUTINES_IDEMPOTENCY_KEY"}], "env": ["SHOP_PW"]},
        {"prompt": "Explain ${API_KEY} in a template, as of ${TODAY}."},
    ],
)
def test_nothing_is_said_of_a_name_that_is_filled_in_or_is_no_variable_of_ours(app, keys):
    assert said(app, **keys) == ([], [])


def test_the_advice_of_a_backup_hands_a_command_its_password(app, tmp_path):
    app.save("job", routine(model="none", **source("true curl -u 'me:Weasel72ee'")))
    assert "`env: [NAME]`, and no single quotes" in app.backup(tmp_path / "backup").notes[1]
    assert said(app, **source(f"{SHOWS} | wc -c", env=["SHOP_PW"])) == ([], [])
    assert app.run("job").output.endswith("12")


def test_a_password_that_a_command_is_given_is_hidden_in_what_it_prints(app):
    app.save("job", routine(model="none", only_if={"command": f"{SHOWS} >&2; false"}, env=["SHOP_PW"]))
    assert app.run("job").message.endswith(": [hidden]")


def test_a_condition_has_the_dates_in_its_environment(app):
    app.save("job", routine(model="none", only_if={"command": 'test "$TODAY" = ${TODAY} -a -n "$LAST_RUN"'}))
    assert app.run("job").status == "succeeded"
