"""Where one method starts to beat another. None changes which centre is nearest.

`python -m benchmarks crossovers --only NAME` sets each: it times both methods on shapes either side
of the value. Those of the last group choose a search, so they can change the centres found.
"""

# Float64 differences with no set-up, below n x k x (d + 16).
DIRECT_VALUES = 3000

# A kd-tree over the rows, from this k times 2 ** (dimensions / 1.6); for one pass, times d + 2.
TREE_K = 6
ONE_PASS_TREE_K = 100

# Tiles of 16-bit codes, from this d; for one pass, from this k too.
INT16_TILES_D = 6
ONE_PASS_INT16_TILES_K = 12
# They take Winograd's product from this d, if the processor has adders to spare.
WINOGRAD_D = 32
# Tiles of 8-bit codes, from this d x (k + 8).
INT8_TILES_VALUES = 12_000
# Tiles sorted by label, from this n, and from this k plus 350 / d.
GROUPED_N = 2000
GROUPED_K = 8

# One pass with no tiles and no codes, up to this k and from this d.
FEW_CENTERS_K = 12
FEW_CENTERS_D = 128

# Rows taken singly, with bounds: from this d, or half of it with narrow vectors. If tiles cannot be
# sorted, also from this k x (d - 16).
ELKAN_D = 448
ELKAN_VALUES = 5500
# Their codes have 8 bits from this d x (k + 64).
INT8_VALUES = 24_000

# The screen with no memory for each row, from this k: with last labels, and for one pass.
PROJECTED_K = 512
ONE_PASS_PROJECTED_K = 6000
# It looks for principal axes from this n x k / d.
AXES_PAIRS_PER_COLUMN = 300_000

# Centres read where they lie, up to this n.
SHORTLIST_N = 128
# For a row's few nearest: no screen up to this k x (d + 40), and a kd-tree over the centres from
# this k / 2 ** d.
DIRECT_RANKING_VALUES = 2000
CENTER_TREE_K = 256

# Seeding screens its candidates from this max(count, 8) x (d + 12), in 8 bits from this d.
SCREENED_SEEDING_VALUES = 900
INT8_SEEDING_D = 200
# Those for a single centre are all measured, up to this d.
UNSCREENED_SEEDING_D = 128

# The scalable search, from this k, n x k and n / k together.
SCALABLE_K = 512
SCALABLE_PAIRS = 15_000_000
SCALABLE_ROWS_PER_CLUSTER = 20
# It starts in two levels and passes among neighbours from this k, and prefers a tree up to this d.
NEIGHBOR_K = 128
NEIGHBOR_D = 4
# Any k-means++ seeding is in two levels from this k.
TWO_LEVEL_SEEDING_K = 8192
