"""Running an engine in a supervised child process."""
