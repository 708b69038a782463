"""Report pages and the playground. Only `pages`, `charts` and `playground` need the [web] extra."""
