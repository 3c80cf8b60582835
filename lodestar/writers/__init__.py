"""From a Spec to the bytes of a file: one module per format."""
