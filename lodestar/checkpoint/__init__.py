"""The only reader and writer of a checkpoint folder or hub repository."""
