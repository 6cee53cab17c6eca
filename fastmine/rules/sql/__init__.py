"""SQL expressions, for tables that an engine has typed or has imported as text.

An expression first stops the query at a cell that it cannot read as the model would. What follows
can take every cell for a value or a missing one, and so stays short. Rules are one `CASE`. Models
that add up many parts write themselves into a `Program`.
"""
