"""Self-contained HTML pages. They hold no script, and every value is escaped by the template."""
