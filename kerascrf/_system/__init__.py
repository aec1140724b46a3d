"""Processes, signals, files and the terminal."""
