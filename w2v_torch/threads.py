"""Work on several cores at once, for functions that release the GIL."""

import os
import threading
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import accumulate, chain, islice, pairwise
from typing import Any
lazy import multiprocessing

lazy from threadpoolctl import ThreadpoolController

_IMPORTED_BY = os.getpid()
_SMALL_SHARE, _LARGE_SHARE = 8_000, 100_000  # characters: to repay a thread, and to fit the cache


def map_ahead[T, U](function: Callable[[T], U], items: Iterable[T], threads: int) -> Iterator[U]:
    """`map` on several threads that reads only a few items ahead, so that memory stays flat."""
    coming = _then_its_error(items)
    first = list(islice(coming, min(threads, 2)))
    if len(first) < 2:  # one item is not worth a thread
        threads = 1
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[U]] = deque()
        for item in chain(first, coming):
            if isinstance(item, Exception):  # what came before it is still given
                yield from (future.result() for future in running)
                raise item
            if threads == 1:
                yield function(item)
                continue
            running.append(pool.submit(function, item))
            if len(running) > threads:
                yield running.popleft().result()
        yield from (future.result() for future in running)


def _then_its_error[T](items: Iterable[T]) -> Iterator[T | Exception]:
    try:
        yield from items
    except Exception as error:
        yield error


def blocks_of(texts: list[Any], characters: int) -> list[slice]:
    """Runs of texts, with about so many characters in each."""
    ends = list(accumulate(len(text) + 1 for text in texts))
    firsts = {bisect_right(ends, at) for at in range(0, ends[-1] if ends else 0, characters)}
    return [slice(start, stop) for start, stop in pairwise([*sorted(firsts), len(texts)])]


def map_shares[U](
    function: Callable[[list[Any]], U], texts: list[Any], threads: int
) -> Iterator[U]:
    """`function` of one run of the texts after another, on several threads if there are enough."""
    characters = sum(map(len, texts)) + len(texts)
    shares = max(characters // _LARGE_SHARE + 1, min(characters // _SMALL_SHARE, threads))
    if shares == 1:
        return iter([function(texts)] if texts else [])
    blocks = blocks_of(texts, characters // shares + 1)
    return map_ahead(function, (texts[block] for block in blocks), threads)


class _BlasLimit:
    """The limit holds for the whole process, so callers that overlap must share one."""

    lock = threading.Lock()
    holders = 0
    limiter: Any = None


def is_forked() -> bool:
    """Whether this process began as a copy of another, whose threads it does not have."""
    if os.getpid() != _IMPORTED_BY:
        return True
    is_child = multiprocessing.parent_process() is not None
    return is_child and multiprocessing.get_start_method() == "fork"


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """NumPy's own threads spin for a while after each product, in the way of ours."""
    with _BlasLimit.lock:
        if not _BlasLimit.holders:
            _BlasLimit.limiter = _blas().limit(limits=1)
        _BlasLimit.holders += 1
    try:
        yield
    finally:
        with _BlasLimit.lock:
            _BlasLimit.holders -= 1
            if not _BlasLimit.holders:
                _BlasLimit.limiter.restore_original_limits()
