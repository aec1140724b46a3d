"""One reader a format. Each gives a Draft or raises a Fault.

A column file passes through `grid` (delimiter and header), `layout` (what each column holds), `token_rows` (which
rows are tokens) and `breaks` (where sentences start), in the order that `columns` gives.
"""
