"""An encoder from any source, then fitted steps; and the cache of its codes."""
