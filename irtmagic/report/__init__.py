"""How results are shown: as HTML, as text and as plots."""
