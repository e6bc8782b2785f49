"""A user's file or frame in, `Responses` out.

files, layout, strings, frames   find the table
table, long, counts, persons     give it one row per person
roles                            tell items from other columns
scales, adjoining, keys          decide what each answer means
coding                           apply that decision

`reading` takes a calibration's data through all of these; `new_persons` reuses its coding.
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
