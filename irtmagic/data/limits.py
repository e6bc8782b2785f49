"""The largest data that are accepted. Sizes are checked before the cells are looked at."""

from irtmagic.errors import DataError

PERSONS = 5_000_000
ITEMS = 2_000
CATEGORIES = 30
CELLS = 200_000_000
OTHER_COLUMNS = 100  # room for IDs and covariates while the items are not yet known
ANSWERS = 1_000  # distinct raw answers to one item, before a key scores them
ID_LIKE = 8  # from this many persons, a column in which no two agree is no item
LINE = 100_000  # characters that the format of a fixed-width file may reach
FILE_BYTES = 2_000_000_000


def check_size(persons: int, items: int, spare: int = 0) -> None:
    """Refuse a table beyond the limits; `spare` of the `items` columns may not be items."""
    if persons > PERSONS:
        raise DataError(
            f"the data have {persons:,} persons, and the limit is {PERSONS:,}. Use a sample."
        )
    if items > ITEMS + spare:
        raise DataError(
            f"the data have {items:,} columns, and the limit is {ITEMS:,} items. Each row must "
            "be a person and each column an item; choose fewer with items=."
        )
    check_cells(persons, items)


def check_cells(rows: int, columns: int) -> None:
    """Refuse a table with too many cells, whatever its shape."""
    if rows * columns > CELLS:
        raise DataError(
            f"the data have {rows:,} x {columns:,} cells, and the limit is {CELLS:,}. Use a sample."
        )
