"""Components that several channels see mixed, mode by mode."""
