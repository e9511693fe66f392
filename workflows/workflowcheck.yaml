# These are pure, but reach the runtime's pools and caches, which the checker takes for disorder.
decls: {}
