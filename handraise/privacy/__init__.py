"""What may be shown: detectors, masking, and whether something was shown whole."""
