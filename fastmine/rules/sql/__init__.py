"""Rules as one SQL expression, for tables that an engine has typed or has imported as text.

The expression first stops the query at a cell that it cannot read as the model would. The
conditions after that can take every cell for a value or a missing one, and so stay short.
"""

from fastmine.rules.sql.expression import rules_to_sql, to_sql

__all__ = ["rules_to_sql", "to_sql"]
