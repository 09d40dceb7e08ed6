"""Sends to a paired channel. Apprise gives ntfy its buttons, but gives Telegram no button, thread or id."""

import base64
import json
import time
from typing import Any
from urllib.parse import quote

from routines.notify.courier import Extras, NtfyServer
from routines.notify.failure import NOT_REACHED, Failure
from routines.notify.formatting.dialect import Part
from routines.notify.receipts import NO_RECEIPT
from routines.notify.services.channel import Channel
from routines.notify.two_way.places import chat_and_message, place

LONGEST_WAIT = 10  # seconds that Telegram may ask for; after more, the outbox tries again


def _buttons(extras: Extras, number: int, parts: int) -> list[tuple[str, str]]:
    """Return the buttons of a part: only the last has any."""
    buttons = extras.buttons if number == parts - 1 else ()
    return [(label, data) for label, data, needs_all_shown in buttons if parts == 1 or not needs_all_shown]


def ntfy_server(channel: Channel) -> NtfyServer:
    """Return the server and the account that Apprise read from an ntfy URL."""
    plugin, sign_in = channel.plugin, {}
    own = f"http{'s' * plugin.secure}://{plugin.host}" + (f":{plugin.port}" if plugin.port else "")
    if plugin.auth == "token":
        sign_in["authorization"] = f"Bearer {plugin.token}"
    elif plugin.request_auth:
        sign_in["authorization"] = (
            "Basic " + base64.b64encode(":".join(plugin.request_auth).encode()).decode()
        )
    address = plugin.cloud_notify_url if plugin.mode == "cloud" else own
    return NtfyServer(address, next(iter(plugin.topics), ""), sign_in)


def ntfy_url(url: str, extras: Extras, number: int, parts: int) -> str:
    """Return the channel's URL with a part's buttons."""
    actions = [
        {
            "action": "http",
            "label": label,
            "url": extras.answer_url,
            "method": "POST",
            "body": data,
            "clear": True,
        }
        for label, data in _buttons(extras, number, parts)
    ]
    return (
        f"{url}{'&' if '?' in url else '?'}actions={quote(json.dumps(actions), safe='')}" if actions else url
    )


def post(channel: Channel, part: Part, extras: Extras, number: int, parts: int, failure: Failure) -> str:
    """Send a part to Telegram, and name the messages that it became. If none, `failure` says why."""
    plugin, places = channel.plugin, ""
    fields = {
        "text": part.text,
        "parse_mode": "HTML",
        "disable_notification": bool(plugin.silent),
        "link_preview_options": {"is_disabled": not plugin.preview},
    }
    if buttons := _buttons(extras, number, parts):
        rows = [[{"text": label, "callback_data": data}] for label, data in buttons]
        fields["reply_markup"] = {"inline_keyboard": rows}
    chats = plugin.targets or [(extras.chat, plugin.topic)]
    if thread := chat_and_message(plugin.bot_token, extras.reply_to):
        chats = [(thread[0], None)]
        fields["reply_parameters"] = {"message_id": thread[1], "allow_sending_without_reply": True}
    for chat, topic in chats:
        plugin.throttle()
        where = {"chat_id": chat} | ({"message_thread_id": topic} if topic else {})
        if not (sent := _send(plugin, fields | where, failure)):
            return ""
        places += place(plugin.bot_token, sent.get("chat", {}).get("id", chat), sent["message_id"]) + " "
    return places


def _send(plugin: Any, fields: dict[str, Any], failure: Failure, *, again: bool = True) -> Any:
    """Call `sendMessage`, and return the message that it made."""
    import httpx  # other services don't need it

    from routines.core.http import NEVER_LEFT, tls
    from routines.notify.two_way.bot import result_of
    from routines.notify.two_way.calls import CallFailed

    address = f"{plugin.notify_url}{plugin.bot_token}/sendMessage"
    if failure.holds_back(address, {"timeout": plugin.request_timeout, "verify": plugin.verify_certificate}):
        return None
    verify = plugin.verify_certificate and tls()
    try:
        return result_of(httpx.post(address, json=fields, timeout=plugin.socket_read_timeout, verify=verify))
    except CallFailed as error:
        if again and 0 < error.wait <= LONGEST_WAIT:
            time.sleep(error.wait)
            return _send(plugin, fields, failure, again=False)
        if httpx.codes.is_success(error.status):
            failure.error = NO_RECEIPT
        else:
            failure.note_status(error.status)
    except NEVER_LEFT:
        failure.error = NOT_REACHED
    except httpx.HTTPError as error:
        failure.note_no_answer(error)
    return None
