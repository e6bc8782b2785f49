"""A bank in; out, a `Transformation` of its metric and the bank on the new one."""
