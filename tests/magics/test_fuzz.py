"""Any line after a magic gives a call or a `SpecError`."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irtmagic.errors import SpecError
from irtmagic.magics.flags import FLAGS, by_spelling
from irtmagic.magics.parse import parse_line

NAMESPACE = {"data": pd.DataFrame({"x": [0, 1]}), "n": 3, "codes": [8, 9], "array": np.arange(3)}
TOKENS = [
    *sorted({f" {spelling} " for magic in FLAGS for spelling in by_spelling(magic)}),
    *NAMESPACE,
    *("full", "one", "auto", "ml", "False", "data.x", "array.mT", "--", "²", "٣", "\0", "\ud800"),
    *"ax01.,=-~#/\\*[\"'“”      \t\n",
]
LINES = st.lists(st.sampled_from(TOKENS), max_size=8).map("".join) | st.text(max_size=30)


def parse_every_way(line):
    for magic in FLAGS:
        for opening in "", "data ":
            with suppress(SpecError):
                parse_line(magic, opening + line, NAMESPACE, is_cell=False)


@settings(max_examples=300)
@given(LINES)
def test_any_line_gives_a_call_or_a_spec_error(line):
    parse_every_way(line)


@pytest.mark.parametrize("flag", ["", "--seed", "--missing", "--key", "--cache", "--q"])
@pytest.mark.parametrize(
    "value", ["9" * 5000, "²", "~\0", "~\ud800", "a\0/b", "array.mT", "x" * 5000], ids=len
)
def test_odd_values(flag, value):
    parse_every_way(f"{flag} {value}")
