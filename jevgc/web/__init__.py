"""Report pages and the playground. Only `pages`, `charts`, `playground` and `serving` need the [web] extra."""
