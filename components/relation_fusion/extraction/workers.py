"""The multiprocessing executor, for one machine."""

import gc
import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import chain, islice
from pathlib import Path
from threading import Thread

import torch

from ..data.batches import SourceDocument
from ..pipeline.loading import activate_gpu, load_pipeline
from ..schema.errors import InputError
from .extractor import Extractor
from .shards import ShardTables

MAX_DEFAULT_WORKER_COUNT = 8
MEMORY_PER_WORKER = 2 * 2**30
"""In bytes. A worker needs about 0.75 GB for its activations and int8 weights, and the parent needs more."""
CAN_FORK = sys.platform == "linux"
"""Forking is fast and shares the weights, but is safe only on Linux."""

_extractor: Extractor


def get_memory_size() -> int:
    """Return the bytes of physical memory on Linux, or the limit of the container if that is lower."""
    size, path = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), Path("/sys/fs/cgroup/memory.max")
    limit = path.read_text(encoding="ascii").strip() if path.is_file() else ""
    return min(size, int(limit)) if limit.isdecimal() else size


def choose_worker_count[Batch](batches: Iterable[Batch]) -> tuple[int, Iterable[Batch]]:
    """Return one worker for each of PyTorch's threads if `batches` has as many items, else 1; and all of `batches`.

    Threads accelerate only the network. In separate processes, spaCy's components run in parallel too.
    """
    if not CAN_FORK:
        return 1, batches
    memory_limit = max(get_memory_size() // MEMORY_PER_WORKER, 1)
    worker_count, remaining = min(torch.get_num_threads(), MAX_DEFAULT_WORKER_COUNT, memory_limit), iter(batches)
    first = list(islice(remaining, worker_count))
    return worker_count if len(first) == worker_count else 1, chain(first, remaining)


def map_in_processes(
    extractor: Extractor, model: Path, batches: Iterable[list[SourceDocument]], worker_count: int, gpu_id: int
) -> Generator[ShardTables, None, None]:
    """Yield the tables of each of `batches`, in order. Four batches per worker are prefetched.

    A forked worker inherits `extractor`. Any other loads the directory `model`, on the GPU `gpu_id` unless that is -1.
    """
    is_forked = CAN_FORK and gpu_id < 0  # CUDA does not survive a fork.
    context = multiprocessing.get_context("fork" if is_forked else "spawn")
    arguments = extractor if is_forked else None, model, gpu_id
    pool = ProcessPoolExecutor(worker_count, context, initializer=_initialize_worker, initargs=arguments)
    pending: deque[Future[ShardTables]] = deque()
    try:
        for batch in batches:
            pending.append(pool.submit(_extract_batch, batch))
            if len(pending) > 4 * worker_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenProcessPool:
        raise InputError(
            f"A worker was killed, perhaps out of memory. Run the command again with --workers below {worker_count}."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _initialize_worker(extractor: Extractor | None, model: Path, gpu_id: int) -> None:
    global _extractor
    torch.set_num_threads(1)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    Thread(target=_exit_with_parent, daemon=True).start()
    activate_gpu(gpu_id)
    _extractor = extractor or Extractor(load_pipeline(model))
    gc.freeze()  # A full collection would traverse all the libraries, and copy the pages that a fork shares.


def _exit_with_parent() -> None:
    """Exit when the parent does. An orphan process would block indefinitely and hold the inherited lock."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _extract_batch(batch: list[SourceDocument]) -> ShardTables:
    return _extractor(batch)
