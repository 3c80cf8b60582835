"""lodestar inside other programs: transformers, serving engines and Ray."""
