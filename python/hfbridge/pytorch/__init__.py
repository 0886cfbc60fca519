"""All that knows torch. Only `runtime` may be imported without it."""
