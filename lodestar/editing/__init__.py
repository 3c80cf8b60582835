"""Changing a vocabulary safely: a new copy, its configs in step, and a map of the ids."""

from lodestar.editing.id_map import read_id_map
from lodestar.editing.run import EditReport, edit

__all__ = ["EditReport", "edit", "read_id_map"]
