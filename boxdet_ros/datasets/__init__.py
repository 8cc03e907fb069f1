"""Label formats, and labels from recordings."""
