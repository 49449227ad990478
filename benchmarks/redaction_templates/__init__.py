"""Screenshots of open-source admin templates, filled by Faker, with the truth taken from the DOM."""
