"""A stream of `datasets` as blocks of Arrow rows, from any row on."""
