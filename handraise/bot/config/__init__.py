"""handraise.yaml: its shape, its cross-checks and its reader."""
