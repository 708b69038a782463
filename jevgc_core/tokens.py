"""A token estimate that needs no vocabulary."""


def estimate_tokens(text: str) -> int:
    """Estimate how many tokens `text` takes."""
    return (len(text.encode("utf-8", "surrogatepass")) + 2) // 3
