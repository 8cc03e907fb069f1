"""Files, bags and messages, in and out."""
