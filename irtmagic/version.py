"""The version has its own module, so that no layer imports the package's front page."""

__version__ = "0.2.0"
