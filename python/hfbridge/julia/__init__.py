"""All that knows Julia. `host` calls it, and it calls the rest through `hfbridge.for_julia`."""
