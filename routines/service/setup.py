"""Getting ready to run: a model with its key, channels, and what a draft still lacks."""

import os

from routines.core.errors import InputError
from routines.core.notice import Action, Notice
from routines.core.providers import BUILT_IN, LIGHT, NO_MODEL, Provider, split_model
from routines.core.settings import Settings
from routines.core.view import View
from routines.notify.channels import channel_names, channel_urls, variable
from routines.service import validation
from routines.service.base import Service, find_routine, only_a_person
from routines.service.models import choices
from routines.service.revisions import check_seen
from routines.service.variables import notes_on_variables
from routines.store.routines import routine_of


class ProviderView(View):
    name: str
    default: str | None
    paid: bool
    has_key: bool
    lacks_key: bool


def providers(service: Service) -> list[ProviderView]:
    settings = service.settings
    return [
        ProviderView(
            name=row.name,
            default=row.default,
            paid=row.billing != "free",
            has_key=_has_key(settings, row),
            lacks_key=_lacks_key(settings, row),
        )
        for row in map(settings.provider, BUILT_IN | settings.config.providers)
    ]


def _has_key(settings: Settings, provider: Provider) -> bool:
    return any(name and settings.env(name) for name in (provider.api_key_env, provider.other_key_env))


def _lacks_key(settings: Settings, provider: Provider) -> bool:
    return provider.billing != "free" and bool(provider.api_key_env) and not _has_key(settings, provider)


def missing_key(settings: Settings, model: str) -> str | None:
    """Return the variable of the key that a model needs, if that isn't set."""
    provider = settings.provider_of(model) if "/" in model else None
    return provider.api_key_env if provider and _lacks_key(settings, provider) else None


def models(service: Service) -> list[str]:
    """Return the models to suggest in a field: the default, and those that are ready to use."""
    ready = (choice.model for choice in choices(service))
    return list(dict.fromkeys(filter(None, (service.settings.default_model, *ready, LIGHT))))


def prepare_model(service: Service, provider: str, name: str, key: str, seen: str | None) -> str:
    """Return the model that Setup's fields name, and keep its key if one was pasted."""
    stored = service.settings.default_model or ""
    name = "" if provider == NO_MODEL else name.strip().removeprefix(f"{provider}/")
    was, old_name = split_model(stored)
    if name == old_name and provider != was:  # it was left in the form, and is another provider's
        name = ""
    name = name or (provider in BUILT_IN and BUILT_IN[provider].default) or ""
    if (model := f"{provider}/{name}" if name else provider) != stored:
        check_seen("The default model", stored, seen)
    if key.strip():
        set_key(service, provider, key)
    return model


def set_key(service: Service, provider: str, key: str) -> None:
    """Keep a provider's key in `.env`. No error repeats it."""
    only_a_person()
    settings = service.settings
    if not ((row := settings.provider_of(provider)) and (name := row.api_key_env)):
        raise InputError(f"{provider} takes no key here. Leave that field empty.")
    key = key.strip().removeprefix("export ").removeprefix(f"{name}=").strip("'\"")
    if not key:
        raise InputError("Paste the key first.")
    if not (key.isascii() and key.isprintable()) or " " in key:
        raise InputError("That isn't a key: it has spaces or unusual characters. Copy it again.")
    if os.environ.get(name) not in (None, "", key):
        raise InputError(f"{name} is set in this server's environment, which wins. Change it there.")
    settings.set_env(name, key)


def has_another_url(service: Service, channel: str, url: str) -> bool:
    return channel_urls(service.settings).get(variable(channel.strip())) not in (None, url.strip())


def cautions(service: Service, name: str) -> list[Notice]:
    """Return what a person should know before they turn a draft on. Nothing is asked of the network."""
    settings = service.settings
    with service.store.read() as session:
        row, channels = find_routine(session, name), channel_names(session, settings)
    try:
        routine, model = routine_of(row), row.model or settings.default_model
        found = notes_on_variables(routine, settings)
        if not model:
            found.append(
                Notice(
                    "No model is set, so it sends its sources as they are.", (Action("Choose one", "init"),)
                )
            )
        elif key := missing_key(settings, model):
            text = f"{key} is not set, so its runs would wait."
            found.append(Notice(text, (Action("Paste the key", "init"),)))
    except InputError as error:
        return [error.notice]
    if not (routine.sources or routine.tools or routine.when or routine.workspace):
        text = "It has no source and no tool, so the model has only the prompt, and no news of today."
        found.append(Notice(text, (Action("Add a source", "edit", row.name),)))
    return found + validation.missing_channels(routine, channels)
