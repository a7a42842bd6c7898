"""Files to arrays with their coordinates, and back."""
