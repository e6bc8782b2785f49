"""A fit in, a figure or an HTML page out. These choose the numbers; `irtmagic.report` draws."""
