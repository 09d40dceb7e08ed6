"""Where messages go."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from routines.core.errors import StoreError
from routines.service.base import Service, only_a_person, wait_for

if TYPE_CHECKING:
    from routines.service.pairing import PairingView


class ChannelMethods(Service):
    def channels(self) -> dict[str, str]:
        """Return each channel's service, by its name. Its address is a secret."""
        from routines.notify.channels import describe_channels

        return dict(describe_channels(self.store, self.settings))

    def add_channel(self, name: str, url: str) -> None:
        from routines.notify.channels import add_channel

        only_a_person()
        add_channel(self.store, self.settings, name, url)

    def remove_channel(self, name: str) -> None:
        from routines.notify.channels import remove_channel

        only_a_person()
        remove_channel(self.store, self.settings, name)

    def pair_channel(self, name: str) -> PairingView:
        """Let a Telegram or ntfy channel answer. For Telegram, the result has a `link` to open."""
        from routines.service import pairing

        return pairing.pair(self, name)

    def unpair_channel(self, name: str) -> PairingView:
        from routines.service import pairing

        return pairing.unpair(self, name)

    def test_channels(self, names: list[str] | None = None) -> dict[str, str | None]:
        """Send each a message now. Return what went wrong, or `None`, by name."""
        from routines.notify.delivery import record_test, send_now

        errors = wait_for(send_now(self.settings, "A test from routines", "This channel works.", names))
        with contextlib.suppress(StoreError):  # a channel can be tested while the database is out of order
            record_test(self.store, errors)
        return errors
