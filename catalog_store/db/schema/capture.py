"""Buffered changes, and what is remembered of their sources."""
