"""Python's side of the bridge. `host` calls Julia; Julia calls the rest through `for_julia`."""
