"""What follows the model: truncation, post-processing and padding.

These steps arrange runs of tokens and never touch a single one, so they cost the same for a text
of any length, and a field of the encoding is only made when it is read.
"""
