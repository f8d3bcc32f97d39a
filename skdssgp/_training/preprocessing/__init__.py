"""Learning the features of a table, and the training problems that are built on them."""
