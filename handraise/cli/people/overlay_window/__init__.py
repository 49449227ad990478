"""The window behind `handraise overlay`."""
