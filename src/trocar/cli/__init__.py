"""The command line: each file parses, calls the Python API and prints."""
