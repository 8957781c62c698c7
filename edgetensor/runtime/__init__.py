"""The plugin host, the delegate contract, and loading, verifying, caching and supervising models."""
