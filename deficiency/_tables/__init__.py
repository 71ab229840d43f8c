"""Tables as people save them: cells, then the one plausible reading, then what the numbers mean."""

from deficiency._tables.api import read_channel, read_records, read_table

__all__ = ["read_channel", "read_records", "read_table"]
