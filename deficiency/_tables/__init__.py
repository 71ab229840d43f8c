"""Tables as people save them. Each stage is a function of the last one's result.

load      a file, as a `Grid` of text
profile   each column once: its kind, levels and repeats
roles     from the profiles and the options: which columns are labels, and which are counts
shape     a matrix, a joint table or records; and from those, codes or predictions
"""

from deficiency._tables.api import column_kinds, read_channel, read_records, read_table

__all__ = ["column_kinds", "read_channel", "read_records", "read_table"]
