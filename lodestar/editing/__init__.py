"""Changing a vocabulary safely: a new copy, its configs in step, and a map of the ids."""

from lodestar.editing.editor import EditReport, edit
from lodestar.editing.numbering import read_id_map, read_spellings

__all__ = ["EditReport", "edit", "read_id_map", "read_spellings"]
