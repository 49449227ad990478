"""`handraise init PLATFORM`: from nothing to a first card."""
