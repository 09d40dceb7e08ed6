"""Channels. A URL is a secret, so it lives in `.env`; the database has only the name.

That way a machine without the URL still queues messages for one that has it.
"""

import os
import re

from sqlmodel import Session, col, delete, select, update

from routines.core.errors import InputError, NotFound
from routines.core.notice import Action
from routines.core.settings import Settings
from routines.notify.courier import service_names
from routines.notify.two_way.pairing import Pairing, forget_pairing, pairing_of
from routines.store import facts
from routines.store.database import Store
from routines.store.tables import ChannelRow, OutboxRow

_VARIABLE = "ROUTINES_NOTIFY_"
_SERVICES = select(ChannelRow.name, ChannelRow.service).where(ChannelRow.service != "")
"""The channels that were added. A row with no service only holds a failed test of one that is set by hand."""
_NO_CHAT = re.compile(r"(\w+://[^/?]+)/*(\?(?!(?:.*&)?to=).*)?")
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")


def variable(name: str) -> str:
    """Return the variable that holds a channel's URL. Two spellings with the same one are one channel."""
    return _VARIABLE + name.upper().replace("-", "_")


def channel_urls(settings: Settings) -> dict[str, str]:
    """Return the URLs that this machine has, by variable."""
    settings = settings.fresh()
    names = sorted(name for name in settings.env_names() if name.startswith(_VARIABLE))
    return {name: url for name in names if (url := (settings.env(name) or "").strip())}


def name_of(variable: str) -> str:
    return variable.removeprefix(_VARIABLE).lower().replace("_", "-")


def _services(session: Session) -> dict[str, str]:
    return dict(session.connection().execute(_SERVICES).all())


def by_variable(session: Session, settings: Settings) -> dict[str, str]:
    """Return every channel's name, by its variable."""
    here = {key: name_of(key) for key in channel_urls(settings)}
    return here | {variable(name): name for name in _services(session)}


def channel_names(session: Session, settings: Settings) -> list[str]:
    return sorted(by_variable(session, settings).values())


def add_channel(store: Store, settings: Settings, name: str, url: str) -> None:
    """Add a channel, or give one a new URL. Messages that wait for it are tried at once."""
    name, url = name.strip().lower(), url.strip().strip("'\"")
    if not _NAME.fullmatch(name):  # it isn't quoted, as it may be the URL in the wrong place
        raise InputError(
            "A channel's name is up to 40 letters, digits and dashes, and comes before its URL.",
            Action("For example", "notify add", "phone ntfys://ntfy.sh/YOUR-TOPIC"),
        )
    if not url.isprintable() or not (service := service_names(settings, [url])[0]):
        raise InputError(
            "That is not a URL that Apprise can send to.",
            Action("For example", "notify add", f"{name} ntfys://ntfy.sh/YOUR-TOPIC"),
        )
    if os.environ.get(variable(name)) not in (None, "", url):
        raise _set_outside(name)
    settings.fresh().set_env(variable(name), url)
    with store.write() as session:
        stored = {variable(known): known for known in _services(session)}
        name = stored.get(variable(name), name)
        session.exec(delete(ChannelRow).where(col(ChannelRow.name) == name_of(variable(name))))
        session.merge(ChannelRow(name=name, service=service, test_error=None))
        session.exec(
            update(OutboxRow)
            .where(col(OutboxRow.channel) == name, col(OutboxRow.state) == "pending")
            .values(next_at=col(OutboxRow.created_at), attempts=0)
        )


def remove_channel(store: Store, settings: Settings, name: str) -> None:
    """Remove a channel with its pairing, and mark the messages that wait for it as failed."""
    key = variable(name.strip())
    if os.environ.get(key):
        raise _set_outside(name)
    with store.write() as session:
        if not (known := by_variable(session, settings).get(key)):
            raise no_such_channel(name)
        session.exec(delete(ChannelRow).where(col(ChannelRow.name) == known))
        forget_pairing(session, known)
        session.exec(
            update(OutboxRow)
            .where(col(OutboxRow.channel) == known, col(OutboxRow.state) == "pending")
            .values(state="failed", next_at=None, last_error="The channel was removed.")
        )
    settings.fresh().set_env(key, None)


def pairings(session: Session, settings: Settings) -> dict[str, Pairing]:
    """Return the pairing of each two-way channel whose URL this machine has."""
    names = facts.PAIRED.members(session)
    urls = channel_urls(settings) if names else {}
    return {name: found for name in names if (found := pairing_of(session, name, urls.get(variable(name))))}


def name_chat(settings: Settings, name: str, chat: int) -> None:
    """Add the paired chat to a Telegram URL that has none, as Apprise would look for it among our updates."""
    settings = settings.fresh()
    url = (settings.env(variable(name)) or "").strip()
    if not os.environ.get(variable(name)) and (bare := _NO_CHAT.fullmatch(url)):
        settings.set_env(variable(name), f"{bare[1]}/{chat}{bare[2] or ''}")


def record_trouble(session: Session, name: str, error: str | None) -> bool:
    """Keep what is wrong with a channel, until a message gets through. Say whether that is news."""
    rows = {variable(row.name): row for row in session.exec(select(ChannelRow))}
    if not (row := rows.get(variable(name))):  # it is only in the environment or in `.env`
        row = ChannelRow(name=name_of(variable(name)), service="")
    if is_news := row.test_error != error:
        row.test_error = error
        session.add(row)
    return is_news


def describe_channels(store: Store, settings: Settings) -> list[tuple[str, str]]:
    """Return each channel's name and its service's, never its URL."""
    urls = channel_urls(settings)
    with store.read() as session:
        names, services = by_variable(session, settings), _services(session)
        paired = pairings(session, settings)
    unasked = [key for key in urls if names[key] not in services]
    for key, service in zip(unasked, service_names(settings, [urls[key] for key in unasked]), strict=True):
        services[names[key]] = service or "not an Apprise URL"
    for name in paired.keys() & services.keys():
        services[name] += " (its link hasn't been opened)" if paired[name].waits_for_code else " (paired)"
    return sorted(
        (name, services[name] + ("" if key in urls else " (its URL isn't on this machine)"))
        for key, name in names.items()
    )


def no_such_channel(name: str) -> NotFound:
    return NotFound(f'There is no channel named "{name}".', Action("See them", "notify list"))


def _set_outside(name: str) -> InputError:
    return InputError(f'"{name}" is set by {variable(name)} in the environment, so change it there.')
