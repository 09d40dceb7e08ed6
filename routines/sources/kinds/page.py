"""A web page: its text as a source, and its changes as a trigger."""

from typing import Any

from routines.definition.parts import Source, Trigger
from routines.sources.base import (
    Context,
    Event,
    Look,
    Reading,
    SourceError,
    mark_of,
    own_state,
    seconds_allowed,
)
from routines.sources.fetch import fetch
from routines.sources.formats.page_text import Blank
from routines.sources.formats.page_versions import Version, next_version, page_excerpt, price_excerpt
from routines.sources.isolation import isolated
from routines.sources.naming import label
from routines.sources.plain import reading_of, rules_for

_KEPT = ("text", "outline", "below", "basis", "currency", "of_a_variant")


async def read(source: Source, context: Context, cursor: Any) -> Reading:
    page = await fetch(source, context), source.select
    rules, seconds = rules_for(source, context, cursor), seconds_allowed(source)
    if isinstance(source, Trigger) and source.below is not None:
        last = _version(own_state(source, context.watch))
        return reading_of(await isolated(price_excerpt, *page, source.below, rules, last, seconds=seconds))
    return reading_of(await isolated(page_excerpt, *page, rules, seconds=seconds))


async def look(trigger: Trigger, context: Context, state: Any) -> Look:
    fetched = await fetch(trigger, context, state and state["validators"])
    if fetched.unchanged:
        return Look([], state)
    last = _version(state)
    arguments = fetched, trigger.select, trigger.below, rules_for(trigger, context, None), last
    try:
        page = await isolated(next_version, *arguments, seconds=seconds_allowed(trigger))
    except Blank as blank:
        if last and last.text:  # servers answer so for a moment, as while they restart
            raise SourceError("it came back empty.", *blank.actions, transient=True, answered=True) from None
        raise
    # Each key is made from the one before, so a page that returns to an old version gets a new one.
    chain = state["chain"] if state else context.now.date().isoformat()
    key = mark_of(chain, page.below or page.outline["mark"])
    events = [] if page.news is None else [Event(key, f"{_headline(trigger)}\n{page.news}")]
    saved = {name: getattr(page, name) for name in _KEPT} | {
        "chain": mark_of(key, context.now) if events or not state else chain,
        "validators": fetched.validators,
    }
    return Look(events, saved)


def _version(state: Any) -> Version | None:
    return Version(news=None, **{name: state[name] for name in _KEPT if name in state}) if state else None


def _headline(trigger: Trigger) -> str:
    if trigger.below is None:
        return f"The {label(trigger)} changed:"
    return f"The number on the {label(trigger)} is below {trigger.below}:"
