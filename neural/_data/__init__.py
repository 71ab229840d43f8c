"""Examples, from arrays, loaders, tables and files to checked batches."""
