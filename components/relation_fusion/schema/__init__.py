"""The result and record types, and the Doc extensions that store them."""
