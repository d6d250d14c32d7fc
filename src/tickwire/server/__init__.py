"""One snapshot room and its client, sans-IO. Importing either loads NumPy."""
