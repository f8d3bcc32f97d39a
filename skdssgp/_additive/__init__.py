"""The boosted trainer: a weighted sum of short programs, grown by stepwise Newton boosting."""
