"""Tasks that a user writes as folders of pytest files."""
