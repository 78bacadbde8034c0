"""Reads downloads and users' files."""
