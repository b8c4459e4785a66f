"""All that rests on private parts of uvicorn, which is why pyproject.toml bounds its version."""
