"""The fitted model as plain data: operators, programs, features and the fitted state."""
