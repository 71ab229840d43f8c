"""Tables as people save them: cells, then numbers, then a layout, then a meaning."""

from deficiency._tables.meaning import read_channel
from deficiency._tables.reading import read_records, read_table

__all__ = ["read_channel", "read_records", "read_table"]
