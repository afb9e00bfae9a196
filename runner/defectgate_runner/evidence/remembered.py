"""Keeps what was measured on a data set's files in the store's cache, so that only the first run decodes them."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import suppress

from defectgate_runner.errors import CannotJudge
from defectgate_runner.evidence.context import Context
from defectgate_runner.store.cache_folders import cache_folders


def recall(context: Context, name: str) -> Iterator[bytes]:
    """A damaged or unreadable entry only costs the time to measure again."""
    for folder in cache_folders(context.request):
        with suppress(CannotJudge, OSError, EOFError, zlib.error):
            if context.store and (content := context.store.get(f"{folder}/{name}")):
                yield gzip.decompress(content)


def remember(context: Context, name: str, content: bytes) -> None:
    with suppress(CannotJudge):
        if context.store:
            context.store.put(f"{cache_folders(context.request)[-1]}/{name}", gzip.compress(content, 1))
