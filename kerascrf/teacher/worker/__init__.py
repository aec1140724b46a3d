"""What runs in the child process, on torch. Each task is a module with a function `run`."""
