"""The value types that every other package shares, and the arithmetic that belongs to them."""
