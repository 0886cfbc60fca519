"""What the Julia package calls, and in `host`, what calls Julia."""
