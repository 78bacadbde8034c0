"""The run folder: its records, and the SQLite file that holds them."""
