"""The operations of `hfbridge.vision`. docs/architecture.md says how to add one."""
