"""One reader a format. Each gives a Draft or raises a Fault."""
