"""The methods of a fit that judge it."""


class Diagnostics:
    """Mixed into `Fit`."""
