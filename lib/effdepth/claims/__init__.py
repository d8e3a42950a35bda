"""The rules that several notebooks share, verdicts, and answers. A rule is a function of a frame, and its docstring
says when its claim holds."""
