"""Providers as rows of data, quirks included. A model's name says which row it belongs to."""

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal, TypeAlias
from urllib.parse import urlsplit

Api: TypeAlias = Literal["anthropic", "openai-responses", "openai-chat"]

NO_MODEL = "none"
LIGHT = "light"
PROGRAMS = ("claude-code", "codex", "acp")
PROGRAMS_THAT_REPORT_COST = ("claude-code",)

ALL, NONE = "", "(?!)"
"""Patterns for every model's name, and for none."""

_UNCAPPED_HOSTS = (".aliyuncs.com",)
_RUNS_TOOLS = re.compile(r":online|@preset|-search(?:-|$)|deep-research|(?:^|/)sonar", re.I)


@dataclass(frozen=True, slots=True)
class Provider:
    """Where a provider is and who pays, then its quirks. The defaults suit any server of its format."""

    name: str
    api: Api
    base_url: str
    """As the vendor's SDK means it: Anthropic's has no `/v1`."""
    api_key_env: str | None = None
    billing: Literal["free", "metered"] = "metered"
    default: str | None = None
    small: str | None = None
    """What `light` pins."""
    custom: bool = False
    """The person described it, so its billing is their word."""
    headers: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The person's own, in which `${NAME}` is still to be filled in."""
    other_key_env: str | None = None
    workspace_env: str | None = None
    """The variable that names the workspace of a key which spans several."""
    billing_page: str | None = None
    listed_as: str | None = None
    """Its id in genai-prices."""

    known_by: str = NONE
    """A pattern for its `host:port`. A custom provider at such an address gets its quirks."""
    default_path: str = ""
    """Taken where its base address has no path."""
    server: Literal["ollama", "llamacpp"] | None = None
    """The local server's own API, which tells a model's real window."""
    reports_cost: bool = False
    routes: bool = False
    """It hands requests to hosts with prices of their own, publishes those, and takes a ceiling on them."""
    regional: bool = False
    """It charges more for keeping a request in one region."""
    has_tiers: bool = False
    """An account's settings can choose a dearer service tier, unless the request names the plain one."""
    has_flex: bool = False
    """It takes `service_tier: flex`, for the models that have a price for it."""
    has_batches: bool = False
    """It has its format's batch API."""
    counts_tokens: bool = False
    """It counts a request's input for free."""
    chat_cap: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    """Ollama ignores the newer name for the cap, and OpenAI's reasoning models turn down the older one."""
    takes_zero_cap: bool = False
    """A cap of 0 only fills its cache. Elsewhere it may be read as no cap at all."""
    thinking_fields: tuple[str, ...] = ("reasoning_content", "reasoning_details", "extra_content")
    """What it wants back of a Chat turn's thinking."""
    json_mode_only: bool = False
    """It can hold an answer to JSON, but not to a schema."""
    needs_reasoning: bool = False
    """With tools, it turns down any assistant's turn that has no `reasoning_content`."""
    signs_calls: bool = False
    """It turns down a call that has no thought signature."""
    bare_429_is_credit: bool = False
    """Its rate limits always name a wait, so a 429 without one is a spending cap."""
    busy_wait: float | None = None
    """Seconds to wait when it is busy and names no time."""

    # Patterns for the names of the models that a quirk applies to.
    uncapped: str = "grok"
    """Their reasoning is exempt from the output cap."""
    plain_schemas: str = "gemini|kimi"
    """They take only a small part of JSON Schema."""
    no_empty_schemas: str = "gemini"
    """A tool that takes no arguments must have no schema."""
    cloud_models: str = NONE
    """They run on its maker's paid service."""
    marks_system: str = NONE
    """In Chat, their system prompt is cached only if it is marked."""
    marks_request: str = NONE
    """In Chat, their whole request is cached only if it is marked."""

    def caps_output(self, name: str) -> bool:
        return not (matches(self.uncapped, name) or _host(self.base_url).endswith(_UNCAPPED_HOSTS))

    @property
    def is_the_vendor(self) -> bool:
        """Say whether its address is a built-in provider's own, with no gateway in between."""
        return matches(self.known_by, _host(self.base_url))

    def apparent_billing(self, name: str) -> Literal["free", "metered"]:
        """Say who pays, as far as address and name tell: only a model on this computer is free."""
        here = self.custom or is_loopback(_host(self.base_url))
        return self.billing if here and not matches(self.cloud_models, name) else "metered"

    def runs_tools(self, name: str) -> bool:
        """Say whether a model searches on the server unasked, for fees that no reservation can bound."""
        return self.apparent_billing(name) == "metered" and bool(_RUNS_TOOLS.search(name))


def matches(pattern: str, name: str) -> bool:
    return re.search(pattern, name, re.IGNORECASE) is not None


def _host(address: str) -> str:
    try:
        return urlsplit(address.strip()).hostname or ""
    except ValueError:
        return ""


@lru_cache(maxsize=256)
def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return address.is_loopback or address.is_unspecified


BUILT_IN = {
    row.name: row
    for row in (
        Provider(
            "anthropic",
            "anthropic",
            "https://api.anthropic.com",
            "ANTHROPIC_API_KEY",
            default="claude-sonnet-5-6",
            small="claude-haiku-5-5",
            workspace_env="ANTHROPIC_WORKSPACE_ID",
            billing_page="https://platform.claude.com/settings/billing",
            listed_as="anthropic",
            known_by=r"^api\.anthropic\.com$",
            regional=True,
            has_tiers=True,
            has_batches=True,
            counts_tokens=True,
            takes_zero_cap=True,
            bare_429_is_credit=True,
        ),
        Provider(
            "openai",
            "openai-responses",
            "https://api.openai.com/v1",
            "OPENAI_API_KEY",
            default="gpt-6.2-sol",
            small="gpt-6-luna",
            billing_page="https://platform.openai.com/settings/organization/billing",
            listed_as="openai",
            known_by=r"\.openai(\.azure)?\.com$",
            regional=True,
            has_tiers=True,
            has_flex=True,
            has_batches=True,
            counts_tokens=True,
            chat_cap="max_completion_tokens",
        ),
        Provider(
            "openrouter",
            "openai-chat",
            "https://openrouter.ai/api/v1",
            "OPENROUTER_API_KEY",
            default="anthropic/claude-sonnet-5.6",
            small="anthropic/claude-haiku-5.5",
            billing_page="https://openrouter.ai/settings/credits",
            listed_as="openrouter",
            known_by=r"(^|\.)openrouter\.ai$",
            reports_cost=True,
            routes=True,
            has_flex=True,
            chat_cap="max_completion_tokens",
            uncapped=r"grok|^openrouter/|^qwen/(?!.*(?:instruct|coder))",
            marks_system="claude|gemini",
            marks_request="claude",
        ),
        Provider(
            "gemini",
            "openai-chat",
            "https://generativelanguage.googleapis.com/v1beta/openai",
            "GEMINI_API_KEY",
            default="gemini-helium",
            small="gemini-3.5-flash-lite",
            other_key_env="GOOGLE_API_KEY",
            billing_page="https://aistudio.google.com",
            listed_as="google",
            known_by=r"\.googleapis\.com$",
            has_flex=True,
            signs_calls=True,
            plain_schemas=ALL,
        ),
        Provider(
            "deepseek",
            "openai-chat",
            "https://api.deepseek.com",
            "DEEPSEEK_API_KEY",
            default="deepseek-flash",
            small="deepseek-flash",
            billing_page="https://platform.deepseek.com/top_up",
            listed_as="deepseek",
            known_by=r"^api\.deepseek\.com$",
            json_mode_only=True,
            needs_reasoning=True,
        ),
        Provider(
            "xai",
            "openai-chat",
            "https://api.x.ai/v1",
            "XAI_API_KEY",
            default="grok-4.7",
            small="grok-4.3",
            billing_page="https://console.x.ai",
            listed_as="x-ai",
            known_by=r"(^|\.)api\.x\.ai$",
            reports_cost=True,
            chat_cap="max_completion_tokens",
            uncapped=ALL,
        ),
        Provider(
            "moonshot",
            "openai-chat",
            "https://api.moonshot.ai/v1",
            "MOONSHOT_API_KEY",
            default="kimi-k3.1-pro",
            small="kimi-k3.2-flash",
            billing_page="https://platform.moonshot.ai",
            listed_as="moonshotai",
            known_by=r"^api\.(moonshot\.(ai|cn)|kimi\.com)$",
            needs_reasoning=True,
            plain_schemas=ALL,
        ),
        Provider(
            "ollama",
            "openai-chat",
            "http://localhost:11434/v1",
            "OLLAMA_API_KEY",
            billing="free",
            known_by=":11434$",
            default_path="/v1",
            server="ollama",
            thinking_fields=("reasoning",),
            busy_wait=2,
            plain_schemas=ALL,
            cloud_models=r":([^/]*-)?cloud$",
        ),
        Provider(
            "llamacpp",
            "openai-chat",
            "http://localhost:8080/v1",
            "LLAMACPP_API_KEY",
            billing="free",
            server="llamacpp",
        ),
    )
}


def custom_row(name: str, api: Api, base_url: str, like: str | None = None) -> Provider:
    """Return a custom provider's row, with the quirks of the built-in one that it is like.

    That is the one which `like` names, or else the one of the same name or at the same address.
    """
    place = re.split(r"[/?#]", base_url.strip().partition("://")[2])[0].rpartition("@")[2]
    at_address = (row for row in BUILT_IN.values() if matches(row.known_by, place))
    kin = BUILT_IN.get(like or name) or next(at_address, None)
    if kin is None or (kin.api == "anthropic") != (api == "anthropic"):
        # These two formats are most often a gateway to their makers, whose premiums then apply.
        row = Provider(name, api, "", has_tiers=api == "openai-responses", regional=api == "anthropic")
        kin = replace(row, uncapped=(kin or row).uncapped)
    kin = replace(kin, default=None, listed_as=None, other_key_env=None, reports_cost=False)
    return replace(kin, name=name, api=api, base_url=base_url, custom=True)


def split_model(model: str) -> tuple[str, str]:
    """Return who runs a model, and their name for it: `acp/gemini/flash` is (`acp/gemini`, `flash`)."""
    parts = model.split("/")
    cut = 2 if parts[0] == "acp" else 1
    return "/".join(parts[:cut]), "/".join(parts[cut:])


def is_program(model: str) -> bool:
    return model.partition("/")[0] in PROGRAMS
