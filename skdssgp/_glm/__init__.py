"""The fitting core: a penalised generalised linear model of terms, whatever proposes them."""
