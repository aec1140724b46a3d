"""From settings to a finished run.

Three files hold the way of one run: `train` is the whole of it in order, `preparing` reads and checks its input, and
`loop` trains. The others each serve one step of those.
"""
