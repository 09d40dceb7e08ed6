"""Gives each home that has a provider the same price table, which took a tenth of the tests' time to make."""

import os

import pytest

from routines.core.settings import Settings
from routines.spend.prices import table as tables

_made = []


@pytest.fixture
def price_table(home, monkeypatch, tmp_path_factory):
    """As a file for other processes, and already parsed for this one."""
    if not _made:
        table = tables.installed(first := Settings(tmp_path_factory.mktemp("prices")))
        _made.extend((table, tables.path(first, tables.INSTALLED)))
    table, file = _made
    (own := tables.path(Settings(home), tables.INSTALLED)).parent.mkdir(exist_ok=True)
    own.unlink(missing_ok=True)
    os.link(file, own)
    monkeypatch.setattr(tables, "installed", lambda _: table)
