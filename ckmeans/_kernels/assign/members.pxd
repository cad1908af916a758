"""Which rows each cluster holds, while a flow moves them. A row with weight may be split."""

from cpython.mem cimport PyMem_RawFree, PyMem_RawRealloc
from libc.stdint cimport int32_t


cdef struct Part:  # Of a row's weight. Just after a scan: a row, where it would go, and its gain.
    double amount
    int32_t row
    int32_t cluster


cdef struct Cluster:
    int32_t* rows  # Those that it holds whole.
    Part* parts
    Py_ssize_t n_rows, row_room, n_parts, part_room


cdef struct Members:
    Cluster* clusters
    int32_t* labels  # Minus the number of its parts, for a row that is split.
    int32_t* places  # Of each whole row in its cluster's list.
    bint out_of_memory


cdef inline bint make_room(
    void** items, Py_ssize_t* room, Py_ssize_t count, size_t size
) noexcept nogil:
    """Let a list of `count` items take one more, and say if it can."""
    if count < room[0]:
        return True
    cdef void* grown = PyMem_RawRealloc(items[0], (count + count // 2 + 8) * size)
    if grown:
        items[0], room[0] = grown, count + count // 2 + 8
    return grown != NULL


cdef inline void release(Members* members, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t a
    for a in range(k if members.clusters else 0):
        PyMem_RawFree(members.clusters[a].rows)
        PyMem_RawFree(members.clusters[a].parts)
    PyMem_RawFree(members.clusters)


cdef inline void add_row(Members* members, int32_t row, int32_t a) noexcept nogil:
    cdef Cluster* own = &members.clusters[a]
    if not make_room(<void**>&own.rows, &own.row_room, own.n_rows, sizeof(int32_t)):
        members.out_of_memory = True
        return
    members.labels[row], members.places[row] = a, <int32_t>own.n_rows
    own.rows[own.n_rows] = row
    own.n_rows += 1


cdef inline void remove_row(Members* members, int32_t row) noexcept nogil:
    cdef Cluster* own = &members.clusters[members.labels[row]]
    own.n_rows -= 1
    cdef int32_t last = own.rows[own.n_rows]
    own.rows[members.places[row]] = last
    members.places[last], members.labels[row] = members.places[row], -1


cdef inline void add_part(Members* members, int32_t a, Part part) noexcept nogil:
    cdef Cluster* own = &members.clusters[a]
    if not make_room(<void**>&own.parts, &own.part_room, own.n_parts, sizeof(Part)):
        members.out_of_memory = True
        return
    own.parts[own.n_parts] = part
    own.n_parts += 1


cdef inline Part* part_of(const Members* members, int32_t row, int32_t a) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(members.clusters[a].n_parts if members.labels[row] < 0 else 0):
        if members.clusters[a].parts[i].row == row:
            return &members.clusters[a].parts[i]
    return NULL


cdef inline void remove_part(Cluster* own, Part* part) noexcept nogil:
    own.n_parts -= 1
    part[0] = own.parts[own.n_parts]


cdef inline bint holds(const Members* members, int32_t a, int32_t row) noexcept nogil:
    return members.labels[row] == a or part_of(members, row, a) != NULL


cdef inline void transfer(
    Members* members, int32_t row, double weight, int32_t a, int32_t b, double amount
) noexcept nogil:
    """Move an amount of a row's weight from a to b. It is at most what a holds."""
    if members.labels[row] == a:
        remove_row(members, row)
        if amount >= weight:
            add_row(members, row, b)
            return
        add_part(members, a, Part(weight, row, a))
    cdef Part* part = part_of(members, row, a)
    if not part:  # Memory ran out.
        return
    cdef bint emptied = amount >= part.amount
    part.amount -= amount
    if emptied:
        remove_part(&members.clusters[a], part)
    part = part_of(members, row, b)
    members.labels[row] += emptied - (part == NULL)
    if not part:
        add_part(members, b, Part(amount, row, b))
    elif members.labels[row] < -1:
        part.amount += amount
    else:
        remove_part(&members.clusters[b], part)
        add_row(members, row, b)
