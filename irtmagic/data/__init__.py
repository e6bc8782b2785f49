"""A user's file or frame in, `Responses` out.

sources, layout, strings     find the table
table, reshaping, persons    give it one row per person
roles, matching              tell items from other columns
scales, keys, recoding       decide what each answer means
coding                       apply that decision

`reading` takes a calibration's data through all of these; `new_persons` reuses its coding.
"""

from irtmagic.data import datasets
from irtmagic.data.coding import Coding
from irtmagic.data.new_persons import read_coded, read_scores
from irtmagic.data.options import ItemsLike, ReadingOptions, ScoringOptions
from irtmagic.data.reading import read_responses
from irtmagic.data.recoding import by_option, on_common_scales
from irtmagic.data.responses import Responses
from irtmagic.data.sources import read_table
from irtmagic.data.table import DataLike, RawTable, open_table

__all__ = [
    "Coding",
    "DataLike",
    "ItemsLike",
    "RawTable",
    "ReadingOptions",
    "Responses",
    "ScoringOptions",
    "by_option",
    "datasets",
    "on_common_scales",
    "open_table",
    "read_coded",
    "read_responses",
    "read_scores",
    "read_table",
]
