"""What people's answers teach: proposed rules, and training data."""
