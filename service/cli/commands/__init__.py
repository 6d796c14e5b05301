"""One module for each command. Heavy imports stay inside the function, to keep `--help` quick."""
