"""Giving originals back: when the model asks, and when the user's question shows that it will need them."""
