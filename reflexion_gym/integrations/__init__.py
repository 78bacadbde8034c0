"""Bridges to other libraries. Each is imported by its own name, and needs only that library."""
