"""The check of an error that quotes a line and points into it."""


def assert_points_at(error, opening, marked, says):
    """Return the quoted line, if the message and the carets under that line are as expected."""
    message, shown, carets = str(error).splitlines()
    assert message.startswith(opening)
    assert says in message
    assert shown[carets.index("^") : len(carets)] == marked
    return shown.strip()
