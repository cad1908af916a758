"""Where one method starts to beat another."""

TWO_LEVEL_SEEDING_K = 8192
SCALABLE_K, SCALABLE_PAIRS = 512, 15_000_000
NEIGHBOR_K = 128
NEIGHBOR_D = 4
