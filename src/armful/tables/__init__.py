"""Files and frames in, features out; and tables back out to files."""
