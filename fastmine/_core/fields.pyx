"""Lines of delimited text to numbers and text cells, in one pass.

A block ends with a line end, which stops every inner loop. Whatever is not plainly regular is
reported, for slower code to judge.
"""

import numpy as np

from cpython.conversion cimport PyOS_string_to_double
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy


cdef extern from *:
    """
    #define high_product(a, b) ((uint64_t)(((unsigned __int128)(a) * (b)) >> 64))
    #define little_endian(a) (PY_LITTLE_ENDIAN ? (a) : __builtin_bswap64(a))
    """
    uint64_t high_product(uint64_t, uint64_t) nogil
    uint64_t little_endian(uint64_t) nogil
    int __builtin_clzll(uint64_t) nogil
    int __builtin_ctzll(uint64_t) nogil


# What was seen in a column.
cpdef enum:
    NUMBER = 1
    HOLE = 2
    POINT = 4
    COMMA = 8
    EXPONENT = 16
    # A mark that cannot be one of thousands, as that of 1.234 can.
    FRACTION = 32
    # A leading zero, or more digits than a float keeps.
    CODE = 64
    # Among numbers, a cell that is none. Among text, one that may be a number or need stripping.
    OTHER = 128


cdef enum:
    LF = 10
    CR = 13
    SPACE = 32
    QUOTE = 34
    MAX_POWER = 280
    LONGEST_NUMBER = 100

# A cell of several lines that is longer may be a stray quote swallowing rows.
cpdef enum:
    LONGEST_CELL = 100_000

ctypedef fused offset_t:
    int32_t
    int64_t

cdef double EXACT_POWERS[23]
# Ten to the power i - MAX_POWER is LEADING_BITS[i] * 2**BINARY_POWERS[i], cut off after 64 bits.
cdef uint64_t LEADING_BITS[2 * MAX_POWER + 1]
cdef int BINARY_POWERS[2 * MAX_POWER + 1]


def _fill_powers():
    cdef object ten = 10, one = 1, power
    for power in range(23):
        EXACT_POWERS[power] = float(ten ** power)
    for power in range(2 * MAX_POWER + 1):
        scaled = (ten ** power * (one << 1100)) // ten ** <object>MAX_POWER
        excess = scaled.bit_length() - 64
        LEADING_BITS[power], BINARY_POWERS[power] = scaled >> excess, excess - 1100


_fill_powers()


cdef inline bint is_digit(uint8_t c) noexcept nogil:
    return <uint8_t>(c - 48) < 10


cdef inline bint is_space(uint8_t c) noexcept nogil:
    return 9 <= c <= 13 or 28 <= c <= 32


cdef inline bint ends_cell(uint8_t c, uint8_t separator) noexcept nogil:
    return c == separator or c == LF or c == CR


cdef double by_python(const uint8_t* start, const uint8_t* stop) noexcept with gil:
    written = (<const char*>start)[:stop - start].replace(b",", b".")
    return PyOS_string_to_double(written, NULL, NULL)


cdef inline double scaled(uint64_t digits, int power) noexcept nogil:
    """digits * 10**power, correctly rounded, or -1 if 64 bits do not decide it."""
    cdef uint64_t high, rest, half, bits
    cdef int zeros, dropped
    cdef double value
    if digits <= 1ULL << 53 and -22 <= power <= 22:
        value = <double><int64_t>digits
        return value / EXACT_POWERS[-power] if power < 0 else value * EXACT_POWERS[power]
    if digits == 0 or not -MAX_POWER <= power <= MAX_POWER:
        return -1
    zeros = __builtin_clzll(digits)
    # The true product is in [high, high + 2).
    high = high_product(digits << zeros, LEADING_BITS[power + MAX_POWER])
    dropped = 10 + <int>(high >> 63)
    half = 1ULL << (dropped - 1)
    rest = high & (2 * half - 1)
    if rest == half or rest == half - 1:
        return -1
    # The leading bit adds one to the exponent, and so does a carry from rounding.
    bits = <uint64_t>(BINARY_POWERS[power + MAX_POWER] + 64 - zeros + dropped + 1074) << 52
    bits += (high >> dropped) + (rest > half)
    memcpy(&value, &bits, 8)
    return value


cdef inline const uint8_t* parse_number(
    const uint8_t* p, bint commas, double* value, int* seen
) noexcept nogil:
    """The end of the number at `p`, or NULL."""
    cdef bint negative = p[0] == c"-"
    cdef const uint8_t* start = p + negative
    cdef const uint8_t* mark
    cdef uint64_t digits = 0
    cdef Py_ssize_t n_whole, n_decimals = 0
    cdef int exponent = 0, found = NUMBER
    cdef bint downward
    cdef double size = -1
    p = start
    while is_digit(p[0]):
        digits = 10 * digits + (p[0] - 48)
        p += 1
    n_whole = p - start
    if n_whole > 15 or (n_whole > 1 and start[0] == c"0"):
        found |= CODE
    if p[0] == c"." or (commas and p[0] == c","):
        found |= POINT if p[0] == c"." else COMMA
        p += 1
        mark = p
        while is_digit(p[0]):
            digits = 10 * digits + (p[0] - 48)
            p += 1
        n_decimals = p - mark
        if n_decimals != 3 or n_whole == 0 or n_whole > 3 or start[0] == c"0":
            found |= FRACTION
    if not 0 < n_whole + n_decimals <= LONGEST_NUMBER:
        return NULL
    if p[0] | 32 == c"e":
        downward = p[1] == c"-"
        p += 1 + (downward or p[1] == c"+")
        if not is_digit(p[0]):
            return NULL
        while is_digit(p[0]):
            exponent = min(10 * exponent + (p[0] - 48), 100_000)
            p += 1
        exponent = -exponent if downward else exponent
        found |= EXPONENT
    if n_whole + n_decimals <= 19 or n_significant(start, n_whole + n_decimals) <= 19:
        size = scaled(digits, exponent - <int>n_decimals)
    if size < 0:
        size = by_python(start, p)
    value[0] = size * (1 - 2 * <int>negative)
    seen[0] = found
    return p


cdef Py_ssize_t n_significant(const uint8_t* p, Py_ssize_t n_digits) noexcept nogil:
    while n_digits and (p[0] == c"0" or not is_digit(p[0])):
        n_digits -= p[0] == c"0"
        p += 1
    return n_digits


cdef struct Cell:
    const uint8_t* start
    const uint8_t* stop
    bint escaped


cdef inline const uint8_t* next_stop(
    const uint8_t* p, const uint8_t* end, uint8_t wanted
) noexcept nogil:
    """The first byte from `p` on that is `wanted` or a line end."""
    cdef uint64_t word, other, marks, ones = 0x0101010101010101ULL
    # Eight at a time, since a loop over bytes mispredicts the length of nearly every cell.
    while p + 8 <= end:
        memcpy(&word, p, 8)
        word = little_endian(word)
        other = word ^ (ones * wanted)
        # The lowest mark is on the first byte that is `wanted`, or at most CR.
        marks = ((other - ones) & ~other | (word - ones * (CR + 1)) & ~word) & (ones << 7)
        if not marks:
            p += 8
            continue
        p += __builtin_ctzll(marks) >> 3
        if ends_cell(p[0], wanted):
            return p
        p += 1
    while not ends_cell(p[0], wanted):
        p += 1
    return p


cdef inline const uint8_t* find_cell(
    const uint8_t* p, const uint8_t* end, uint8_t separator, Cell* cell
) noexcept nogil:
    """The separator or line end after the cell at `p`, or NULL if its quotes are irregular."""
    cell.start, cell.escaped = p, False
    while p[0] == SPACE:
        p += 1
    if p[0] != QUOTE:
        cell.stop = next_stop(p, end, separator)
        return cell.stop
    cell.start = p + 1
    p = next_stop(p + 1, end, QUOTE)
    while p[0] != QUOTE or p[1] == QUOTE:
        if p[0] != QUOTE and (p + 1 == end or p - cell.start > LONGEST_CELL or separator == SPACE):
            return NULL
        cell.escaped |= p[0] == QUOTE
        p = next_stop(p + 1 + (p[0] == QUOTE), end, QUOTE)
    cell.stop = p
    p += 1
    while p[0] == SPACE and separator != SPACE:
        p += 1
    return p if ends_cell(p[0], separator) else NULL


cdef inline const uint8_t* after_run(const uint8_t* p) noexcept nogil:
    """The last of the spaces at `p`, or the line end that follows them."""
    while p[0] == SPACE and ends_cell(p[1], SPACE):
        p += 1
    return p


cdef inline Cell trimmed(Cell cell) noexcept nogil:
    while cell.start < cell.stop and is_space(cell.start[0]):
        cell.start += 1
    while cell.start < cell.stop and is_space((cell.stop - 1)[0]):
        cell.stop -= 1
    return cell


cdef bint is_hole(Cell cell, const uint64_t* holes, Py_ssize_t n_holes) noexcept nogil:
    cdef uint64_t word = 0
    cdef Py_ssize_t i
    cdef uint8_t c
    if cell.stop - cell.start > 8:
        return False
    for i in range(cell.stop - cell.start):
        c = cell.start[i]
        word = word << 8 | (c | 32 if c"A" <= c <= c"Z" else c)
    for i in range(n_holes):
        if holes[i] == word:
            return True
    return False


cdef inline bint may_be_sign(const uint8_t* p) noexcept nogil:
    """Whether this character may be one of Unicode's spaces, its minus or a full-width digit."""
    return (
        p[0] == 0xC2 or p[0] == 0xE1 or p[0] == 0xE2 or p[0] == 0xEF
        or (p[0] == 0xE3 and p[1] == 0x80)
    )


cdef inline bint may_be_more_than_text(Cell cell) noexcept nogil:
    cdef const uint8_t* last = cell.stop - 1
    if (cell.start[0] | last[0]) > 127:
        while last > cell.start and last[0] >> 6 == 2:
            last -= 1
        if may_be_sign(cell.start) or may_be_sign(last):
            return True
    return <uint8_t>(cell.start[0] - c"(") <= c"9" - c"("


def split(
    const uint8_t[::1] block,
    uint8_t separator,
    const int32_t[::1] number_slots,
    const int32_t[::1] text_slots,
    const uint64_t[::1] holes,
    bint trim,
    double[:, :] numbers,
    int32_t[:, :, ::1] spans,
    uint8_t[::1] seen,
):
    """The number of rows that are not blank, or -1 if the block is irregular.

    Column j goes to `numbers[number_slots[j]]`, or to `spans[text_slots[j]]` as start and stop,
    or nowhere if both slots are -1. The start is inverted where quotes are doubled. `holes` are
    the missing marks in lower case, as big-endian integers. A run of spaces is one separator.
    """
    cdef Py_ssize_t width = seen.shape[0], row = 0, j
    cdef Py_ssize_t capacity = min(numbers.shape[1], spans.shape[1])
    cdef const uint8_t* first = &block[0]
    cdef const uint8_t* end = first + block.shape[0]
    cdef const uint8_t* p = first
    cdef const uint8_t* q
    cdef bint commas = separator != c",", filled
    cdef double value = 0
    cdef int found = 0, slot
    cdef Cell cell, core
    if not ends_cell(block[block.shape[0] - 1], LF):
        raise ValueError("a block must end with a line end")
    with nogil:
        while p < end:
            q = p
            while q[0] == separator or q[0] == SPACE:
                q += 1
            if q[0] == LF or q[0] == CR:
                p = q + 1
                continue
            if separator == SPACE:
                p = q
            filled = False
            for j in range(width if row < capacity else 0):
                slot = number_slots[j]
                q = parse_number(p, commas, &value, &found) if slot >= 0 else NULL
                if q and ends_cell(q[0], separator):
                    filled = True
                else:
                    q = find_cell(p, end, separator, &cell)
                    if not q:
                        filled = False
                        break
                    core = trimmed(cell)
                    # A row of Unicode's spaces is blank.
                    filled |= core.start < core.stop and not may_be_sign(core.start)
                    found = 0
                    if slot >= 0:
                        if is_hole(core, &holes[0], holes.shape[0]):
                            value, found = NAN, HOLE
                        elif core.stop != parse_number(
                            core.start, commas or q > cell.stop, &value, &found
                        ):
                            found = OTHER
                    elif text_slots[j] >= 0:
                        if core.start < core.stop and may_be_more_than_text(core):
                            found = OTHER
                        if trim:
                            cell = core
                        spans[text_slots[j], row, 0] = (cell.start - first) ^ -<int>cell.escaped
                        spans[text_slots[j], row, 1] = cell.stop - first
                if slot >= 0:
                    numbers[slot, row] = value
                seen[j] |= found
                if separator == SPACE:
                    q = after_run(q)
                if (q[0] == separator) != (j < width - 1):
                    filled = False
                    break
                p = q + 1
            if not filled:
                row = -1
                break
            row += 1
    return row


def gather(
    const uint8_t[::1] block,
    const int32_t[:, :, ::1] spans,
    Py_ssize_t n_rows,
    offset_t[::1] offsets,
):
    """The validity bits and characters of one Arrow string array, column after column.

    Fills `offsets`. Empty cells are null.
    """
    cdef Py_ssize_t j, row, i = 0, size = 0, at, stop
    cdef const uint8_t* text = &block[0]
    cdef uint8_t bits = 0
    with nogil:
        for j in range(spans.shape[0]):
            for row in range(n_rows):
                size += spans[j, row, 1] - max(spans[j, row, 0], ~spans[j, row, 0])
    arrays = np.empty(offsets.shape[0] // 8 + 1, np.uint8), np.empty(size + 16, np.uint8)
    cdef uint8_t[::1] valid = arrays[0], characters = arrays[1]
    with nogil:
        size = offsets[0] = 0
        for j in range(spans.shape[0]):
            for row in range(n_rows):
                at, stop = spans[j, row, 0], spans[j, row, 1]
                bits = (bits if i & 7 else 0) | (stop > max(at, ~at)) << (i & 7)
                if at < 0:
                    at = ~at
                    while at < stop:
                        characters[size] = text[at]
                        size += 1
                        at += 1 + (text[at] == QUOTE)
                elif stop - at <= 16 and at + 16 <= block.shape[0]:
                    # A copy of fixed length needs no call.
                    memcpy(&characters[size], text + at, 16)
                    size += stop - at
                else:
                    memcpy(&characters[size], text + at, stop - at)
                    size += stop - at
                valid[i >> 3] = bits
                i += 1
                offsets[i] = size
    return arrays


def to_integers(double[::1] values):
    """Whole numbers as int64, in the same memory."""
    integers = np.asarray(values).view(np.int64)
    cdef Py_ssize_t i
    cdef int64_t whole
    with nogil:
        for i in range(values.shape[0]):
            whole = <int64_t>values[i]
            memcpy(&values[i], &whole, 8)
    return integers


def count_lines(const uint8_t[::1] text):
    """The number of line ends, of whichever system."""
    cdef Py_ssize_t n = text.shape[0], total = 0, done = 0, i
    cdef const uint8_t* p
    cdef uint8_t count
    with nogil:
        while done + 240 < n:
            p, count = &text[done], 0
            for i in range(240):
                count += (p[i] == LF) | ((p[i] == CR) & (p[i + 1] != LF))
            total += count
            done += 240
        for i in range(done, n):
            total += text[i] == LF or (text[i] == CR and (i + 1 == n or text[i + 1] != LF))
    return total


def has_open_quote(const uint8_t[::1] text):
    """Whether the number of quotes is odd."""
    cdef Py_ssize_t i
    cdef uint8_t odd = 0
    with nogil:
        for i in range(text.shape[0]):
            odd ^= text[i] == QUOTE
    return odd == 1


def ascii_length(const uint8_t[::1] text):
    """The number of bytes before the first that is zero or beyond ASCII."""
    cdef Py_ssize_t n = text.shape[0], done = 0, i
    cdef const uint8_t* p
    cdef uint8_t bits = 0
    with nogil:
        while done + 1024 <= n:
            # This is the first pass over a mapped file, so it waits for the disk.
            if done and not done & (2**24 - 1):
                with gil:
                    PyErr_CheckSignals()
            p = &text[done]
            for i in range(1024):
                bits |= p[i] | <uint8_t>(p[i] - 1)
            if bits > 127:
                break
            done += 1024
        while done < n and 0 < text[done] < 128:
            done += 1
    return done
