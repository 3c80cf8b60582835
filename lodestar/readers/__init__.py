"""From the bytes of a file to a Spec: one module per format. Readers check shape and bounds."""
