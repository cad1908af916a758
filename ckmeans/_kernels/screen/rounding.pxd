"""Constants that several error bounds share. docs/error-bounds.md derives each use."""


cdef extern from *:
    const double UNIT_ROUNDOFF "(1.0 / (1 << 24))"  # u: the relative error of one float32 rounding.
    const double ROUND_UP "1.000001"  # Factors that outweigh a few float32 roundings.
    const float ROUND_DOWN "0.999999f"
    const float UNDERFLOW_MARGIN "1e-30f"  # Exceeds all that a sum of squares loses to underflow.
    const double MIN_LENGTH "1e-15"  # Lengths whose squares are far from underflow and overflow.
    const double MAX_LENGTH "1e15"
    const float SCORE_FLOOR "1e-28f"  # For underflow in a coded tile's score and limit.
    const float MIN_PEAK "1e-18f"  # For a code's largest entry. It keeps 1 / step finite.
