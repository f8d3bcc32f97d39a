"""The form in which the search edits a formula, its algebra, its programs and its text."""
