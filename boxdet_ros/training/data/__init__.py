"""Training windows and batches."""
