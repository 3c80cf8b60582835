"""Lodestar inside other people's tools: transformers, Ray and a browser."""
