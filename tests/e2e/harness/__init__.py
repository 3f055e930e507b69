"""Real packets through the real binary, in namespaces. docs/testing.md is the guide."""
