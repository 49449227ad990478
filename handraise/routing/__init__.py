"""Who is asked, and whether anyone need be. Pure: no I/O, no clock."""
