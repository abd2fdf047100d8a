"""Classification of exceptions: those that reject one document, and those that stop the run."""

import re
from itertools import takewhile
from traceback import walk_tb

import torch

from ..schema.errors import InputError

# PyTorch raises a plain `RuntimeError` for these.
_RESOURCE_MESSAGE = re.compile(r"CUDA (\w+ )?error|cuDNN|CUBLAS_|DefaultCPUAllocator|bad_alloc|out of memory")


def is_document_error(error: Exception) -> bool:
    """Return whether `error` is an `InputError`, or came from the tokenizer or a component of another package."""
    if _is_resource_error(error):
        return False
    # Other packages' components are called only through `Language`. An error in any other call is a bug here.
    modules = [frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__)]
    external_modules = list(takewhile(lambda name: not name.startswith("relation_fusion."), reversed(modules)))
    return isinstance(error, InputError) or external_modules[-1:] == ["spacy.language"]


def _is_resource_error(error: BaseException | None) -> bool:
    """Return whether `error`, or an exception that it wraps, is a failed allocation or a GPU error."""
    return error is not None and (
        isinstance(error, MemoryError | torch.OutOfMemoryError | torch.AcceleratorError | torch.cuda.CudaError)
        or type(error).__module__.startswith("cupy")
        or (isinstance(error, RuntimeError) and _RESOURCE_MESSAGE.search(str(error)) is not None)
        or _is_resource_error(error.__context__)
    )
