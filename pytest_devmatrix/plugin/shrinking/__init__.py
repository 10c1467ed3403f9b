"""Looking for the smallest failing calls, in a process whose death or hang costs nothing."""
