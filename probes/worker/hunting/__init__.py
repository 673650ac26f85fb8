"""The hunt, inside the stack: generate calls, judge each by an oracle, and shrink what fails.

A call is source text, so what was tried and the script of a finding cannot differ. The root
process imports no framework: it writes the text, and sandboxes run it. docs/hunt.md has the method.
"""
