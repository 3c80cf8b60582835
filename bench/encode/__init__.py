"""Encoding, decoding and loading, beside the peers."""
