"""However a home moves between databases, its month counts each request once."""

import random
from collections import Counter

import pytest

from routines import Routines
from routines.core.money import DOLLAR
from routines.spend import ledger
from routines.spend.month import this_month
from tests.support.upkeep import spend, spent

STEPS = 14


def by_routine(app):
    with app.store.read() as session:
        found = ledger.spent_by_routine(session, this_month(session).name)
    return {name: amount / DOLLAR for name, amount in found.items() if amount}


@pytest.mark.parametrize("seed", range(4))
def test_any_walk_between_databases_and_backups(postgres_server, monkeypatch, tmp_path, seed):
    """`known` is what the home has spent or seen; another home spends only in the first PostgreSQL."""
    chance = random.Random(seed)
    places = ["", postgres_server.new_database(), postgres_server.new_database()]
    place, backups, known, unseen, log = 0, [], Counter(), Counter(), []

    def opened(home, at):
        monkeypatch.setenv("ROUTINES_DATABASE_URL", places[at])
        return Routines(tmp_path / home)

    has_come = False
    for step in range(STEPS):
        act = chance.choice(["spend", "spend", "move", "move", "backup", "restore", "put back", "theirs"])
        name, dollars = chance.choice("ab"), 2**step / 64
        if act == "theirs" and has_come:
            with opened("theirs", 1) as theirs:
                spend(theirs, dollars, name)
            unseen[name] += dollars
            log.append(f"theirs {name} {dollars}")
            continue
        if act == "put back" and (file := tmp_path / "home/routines.db").exists():
            old = tmp_path / "old.db"
            log.append("put back" if old.exists() else "copy")
            old.replace(file) if old.exists() else old.write_bytes(file.read_bytes())
        if act == "move":
            place = chance.choice([each for each in range(3) if each != place])
            log.append(f"move {place}")
        with opened("home", place) as app:
            if act in ("move", "restore") and backups and chance.random() < 0.7:
                app.restore(file := chance.choice(backups), agree=True)
                log.append(f"restore {file.name}")
            app.tick()
            if act == "spend":
                spend(app, dollars, name)
                known[name] += dollars
                app.tick()
                log.append(f"spend {name} {dollars}")
            elif act == "backup":
                backups.append(tmp_path / f"backup{step}")
                app.backup(backups[-1])
                log.append(backups[-1].name)
            if place == 1:
                known, unseen, has_come = known + unseen, Counter(), True
            assert (spent(app), by_routine(app)) == (known.total(), known), "; ".join(log)


@pytest.mark.parametrize("restores_at", ["home", "shared"])
def test_a_restore_hides_nothing_that_others_spent_while_the_home_was_away(
    new_home, file, postgres_server, monkeypatch, restores_at
):
    monkeypatch.setenv("ROUTINES_DATABASE_URL", url := postgres_server.new_database())
    with Routines() as first:
        first.tick()
        first.backup(file)
    spend(new_home("theirs", url), 4)
    monkeypatch.delenv("ROUTINES_DATABASE_URL")
    with Routines(first.settings.home) as away:
        if restores_at == "home":
            away.restore(file, agree=True)
        spend(away, 2)
        away.tick()
    monkeypatch.setenv("ROUTINES_DATABASE_URL", url)
    with Routines(first.settings.home) as back:
        if restores_at == "shared":
            back.restore(file, agree=True)
        assert spent(back) == 6
