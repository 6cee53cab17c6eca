"""From what people write to values, for files, frames, streams and SQL alike.

`learning` finds out what a column holds and how it is written, which a `Notation` records.
`converting` reads later columns by that notation. Text is parsed in `numbers` and `dates`.
"""

from fastmine.data.values.learning import typed_target
from fastmine.data.values.notation import Notation

__all__ = ["Notation", "typed_target"]
