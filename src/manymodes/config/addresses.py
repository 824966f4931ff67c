"""An endpoint's address, without the parts that may be secret."""

from contextlib import suppress
from urllib.parse import SplitResult, urlsplit


def public_address(address: str) -> SplitResult | None:
    """Without user, password and query. None if it is no web address, when any part may be secret."""
    with suppress(ValueError):
        url = urlsplit(address)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url._replace(netloc=url.netloc.rpartition("@")[2], query="", fragment="")
    return None
