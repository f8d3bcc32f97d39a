"""The trainer of sums: a weighted sum of short programs, whoever proposes them."""
