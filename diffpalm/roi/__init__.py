"""From a hand photo to the square of its palm (supplement §6.2)."""
