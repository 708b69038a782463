"""Where originals and records are kept, and how they are searched."""
