"""The playground: a page on loopback that tokenizes as you type. It needs the `play` extra."""
