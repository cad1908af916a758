"""What every kernel needs: vector operations, buffers, threads and a counting sort."""
