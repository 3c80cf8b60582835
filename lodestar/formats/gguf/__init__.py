"""The vocabulary in a GGUF file, with llama.cpp's ids."""
