"""Networks and their trainer. The only package that imports torch."""
