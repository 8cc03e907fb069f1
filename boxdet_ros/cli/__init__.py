"""The `boxdet` command: one module for each subcommand."""
