"""One reader for each Arrow layout. `build.build_reader` picks and nests them for a column."""
