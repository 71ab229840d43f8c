"""Tables as people save them: cells, then the one plausible reading, then what the numbers mean."""

from deficiency._tables.api import read_channel, read_table
from deficiency._tables.records import read_records

__all__ = ["read_channel", "read_records", "read_table"]
