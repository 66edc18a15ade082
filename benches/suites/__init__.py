"""Each module here is a suite."""
