"""One conversation: its history, the records of what was decided, and how it is shown now."""
