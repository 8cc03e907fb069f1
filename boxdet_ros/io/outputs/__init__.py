"""Messages, the JSON record, overlays and bags."""
