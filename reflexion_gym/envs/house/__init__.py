"""House rules: a task on which a lesson carries what a retry cannot guess."""
