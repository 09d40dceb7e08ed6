"""Fetches the articles that a feed's stories link to."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from routines.definition.parts import Source
from routines.sources.base import Context, SourceError, redact, seconds_allowed
from routines.sources.feed_items import Item
from routines.sources.formats.article import article_text
from routines.sources.isolation import isolated
from routines.sources.login_pages import refuse_sign_in
from routines.sources.public import fetch_public
from routines.sources.text import one_line

PAGES_AT_ONCE = 6  # as a browser asks of one site
ARTICLE_SECONDS = 20


async def with_articles(
    items: Sequence[Item], links: Sequence[str], source: Source, context: Context
) -> list[Item]:
    """Read the page of each story whose feed has only a teaser. The feed's credentials aren't sent."""
    slots, loop = asyncio.Semaphore(PAGES_AT_ONCE), asyncio.get_running_loop()
    deadline = loop.time() + seconds_allowed(source)

    async def completed(item: Item, link: str) -> Item:
        if item.is_whole or not link:
            return item
        try:
            async with slots:
                if (seconds := min(deadline - loop.time(), ARTICLE_SECONDS)) <= 0:
                    raise SourceError("the feed's `timeout` had passed.")
                page = await fetch_public(link, context.settings.config.tools.private_hosts, seconds)
                refuse_sign_in(page, link)
                article = await isolated(article_text, page, seconds=ARTICLE_SECONDS)
            if not article:
                raise SourceError("its page has no text.")
        except SourceError as error:
            return replace(item, problem=one_line(redact(error.message, source, context), 200).rstrip("."))
        return replace(item, text=max(item.text, redact(article, source, context), key=len), is_whole=True)

    return await asyncio.gather(*(completed(item, link) for item, link in zip(items, links, strict=True)))
