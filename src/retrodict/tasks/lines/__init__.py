"""Lines of one shape on a smooth background."""
