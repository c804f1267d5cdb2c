"""One module of records for each file in libacl/spec."""
