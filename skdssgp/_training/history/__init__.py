"""What is recorded about a fit: the sources of ``runs_``, ``history_`` and ``hardness_``."""
