"""Tool and skill search. `text` is shared with the archive, so this file imports nothing."""
