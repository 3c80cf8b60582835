"""One module or folder per file format, its reader and writer side by side."""
