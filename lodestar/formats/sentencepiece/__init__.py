"""SentencePiece's .model."""
