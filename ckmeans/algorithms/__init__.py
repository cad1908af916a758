"""Policy: how centres are seeded, moved, split and merged. Passes over rows are left to kernels."""
