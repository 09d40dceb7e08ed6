"""What a gateway's statuses say of the server behind it."""

GATEWAY_TIMEOUTS = (504, 524)
"""The request may have reached the server. The second is Cloudflare's."""
NOBODY_BEHIND = (502, 503, 504, 520, 521, 522, 523, 524)
"""The server is down. A gateway may change between these at each request."""
