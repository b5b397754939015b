import hashlib
import io
import os
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pageline.storage.body import as_body
from pageline.storage.sealing import SEGMENT_BYTES, SealedBody, Unsealer, seal, unseal

KEY = bytes(range(32))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 3), st.integers(-1, 1), st.lists(st.integers(1, 70_000), max_size=6))
def test_any_length_opens_however_it_is_cut_into_reads(segments, extra, reads):
    plain = random.Random(0).randbytes(max(0, segments * SEGMENT_BYTES + extra))
    sealed, unsealer = SealedBody(KEY, "a", as_body(plain)), Unsealer(KEY, "a")
    opened = b"".join(unsealer.feed(sealed.read(count)) for count in [*reads, -1])
    assert opened + unsealer.finish() == plain


def test_the_same_text_is_never_sealed_the_same_way():
    assert seal(KEY, "a", b"text")[36:] != seal(KEY, "a", b"text")[36:]


def test_a_file_that_changes_is_not_sealed_twice_under_one_nonce():
    sealed = SealedBody(KEY, "a", as_body(file := io.BytesIO(b"one")))
    sealed.read()
    file.getbuffer()[:] = b"two"
    sealed.seek(0)
    with pytest.raises(OSError, match="changed"):
        sealed.read()


def test_an_object_of_several_segments_keeps_the_first_releases_bytes(monkeypatch):
    monkeypatch.setattr(os, "urandom", bytes)
    sealed = seal(KEY, "job/source", bytes(150_000))
    first_release = "c767cdda36149a88988014653d0dc4ba6c478b63a61a12078094efb9945dbc40"
    assert hashlib.sha256(sealed).hexdigest() == first_release
    assert unseal(KEY, "job/source", sealed) == bytes(150_000)
