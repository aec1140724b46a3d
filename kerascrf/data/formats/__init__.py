"""The readers. Each gives a ParsedCorpus or raises a Fault.

A named format is one module, which recognises its input by a signature and reads it by its tool's own rules: in
`file_formats/` if it has a syntax of its own, and in `record_formats/` if it is a shape of record in JSON, Parquet, a
table or memory. Modules in those two folders are found by their place, and are listed nowhere.

What no named format claims goes to a generic reader: `records`, `lines` or `columns`. A column file passes through
`grid` (delimiter and header), `column_roles` (what each column holds), `token_rows` (which rows are tokens) and
`breaks` (where sentences start). Text with spans passes through `annotations` (their shapes), `offsets` (how they
count) and `spans` (tokens and labels).
"""
