"""The ids of raw texts. Many tables number their rows from 1, so an id is unique only within its file."""

import re
from collections.abc import Callable

_POSITION = re.compile(r"(, (line|row|record|document) \d+)+$")


def qualify_id(id: str, digest: bytes, location: str, find_document: Callable[[str], tuple[bytes, str] | None]) -> str:
    """Return `id`, or "FILE:id" if another file has given `id` to another document.

    A stored document never changes its id, so a run may be resumed after its input has gained files.

    digest: identifies the content of the document at `location`
    find_document: returns the digest and the location of the document that has an id, if there is one
    """
    source = _POSITION.sub("", location)
    if find_document(qualified_id := f"{source}:{id}"):
        return qualified_id
    known_digest, known_location = find_document(id) or (digest, location)
    is_same_source = f"{known_location},".startswith((f"{source},", f"{source}:"))
    return id if known_digest == digest or is_same_source else qualified_id
