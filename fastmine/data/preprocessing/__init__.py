"""What a model learns about its columns before it learns the target: scales, bins and codes."""
