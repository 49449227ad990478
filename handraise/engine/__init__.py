"""A request's life cycle. Pure: no I/O, no clock."""
