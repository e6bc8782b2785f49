"""From a user's file or frame to item scores.

``files`` and ``layout`` find the table in a file, ``table`` and ``long`` give it one row per
person, ``roles`` tells items from other columns, ``scales`` and ``keys`` decide what each answer
means, and ``coding`` applies that decision, to these persons or to later ones.
"""

from irtmagic.data import datasets
from irtmagic.data.coding import Coding
from irtmagic.data.files import read_table
from irtmagic.data.new_persons import read_coded, read_scores
from irtmagic.data.reading import read_responses
from irtmagic.data.responses import Responses
from irtmagic.data.table import Table, open_table

__all__ = [
    "Coding",
    "Responses",
    "Table",
    "datasets",
    "open_table",
    "read_coded",
    "read_responses",
    "read_scores",
    "read_table",
]
