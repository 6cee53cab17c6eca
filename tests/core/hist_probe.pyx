# Python entry points to the histogram engine, which test_hist.py compiles. Arrays are contiguous.

from libc.stdint cimport uint8_t

from fastmine._core.hist.bins cimport BinnedColumn, BinSet, ColumnBins, bin_set, complement, has_bin
from fastmine._core.hist.criteria cimport Cut, FoilGain, Gini, NetGain, TwoClassGini, log_precision
from fastmine._core.hist.histogram cimport clear_bins, fill_and_list, fill_column, fill_table
from fastmine._core.hist.partition cimport partition
from fastmine._core.hist.rows cimport GainRow, LabelledRow
from fastmine._core.hist.split cimport Split, best_cut, improve_split, order_levels

import numpy as np


cdef char* data(array):
    return <char*><size_t>array.ctypes.data


cdef ColumnBins column_of(bins):
    return ColumnBins(<uint8_t*>data(bins), bins.strides[0])


def class_histogram(rows, bins, n_classes):
    """The histogram, its filled bins, and the histogram after those are cleared."""
    histogram, filled = np.zeros((256, n_classes), "f4"), np.zeros(256, "u1")
    cdef Gini gini = Gini(<float*>data(histogram), NULL, 0, 0, 0, n_classes, NULL)
    cdef uint8_t* listed = <uint8_t*>data(filled)
    n = fill_and_list(gini, <LabelledRow*>data(rows), len(rows), column_of(bins), listed)
    before = histogram.copy()
    clear_bins(gini, listed, n)
    return before, filled[:n], histogram


def gain_histograms(rows, table, int n_bins):
    """Of two columns: the gains and losses by rows, and the net gains by columns."""
    apart, net = np.zeros((2, n_bins + 1, 2), "f4"), np.zeros((2, n_bins + 1), "f4")
    cdef BinnedColumn columns[2]
    cdef GainRow* listed = <GainRow*>data(rows)
    cdef NetGain net_gain = NetGain(<float*>data(net), 0, 0, 0)
    cdef FoilGain foil = FoilGain(<float*>data(apart), 0, 0, 0, 0, 0, 0, False, 0, 0)
    for j in range(2):
        columns[j] = BinnedColumn(n_bins, j * (n_bins + 1), False, True)
        fill_column(net_gain, listed, len(rows), column_of(table[:, j]), columns[j])
    fill_table(foil, listed, len(rows), <uint8_t*>data(table), columns, 2)
    return apart, net


def split_and_partition(histogram, bint is_categorical, bint two_classes):
    """The best split's score, and all 256 bins as it partitions them: the left, and the right."""
    filled = np.r_[0, histogram.any(axis=1).nonzero()[0]].astype("u1")
    totals, left = histogram.sum(axis=0), histogram[0].copy()
    cdef Gini gini = Gini(
        <float*>data(histogram), <float*>data(totals), totals.sum(), totals @ totals, 0,
        len(totals), <float*>data(left),
    )
    cdef TwoClassGini two = TwoClassGini(
        gini.histogram, gini.totals, gini.weight, gini.squares, 0, 0, 0
    )
    cdef uint8_t* order = <uint8_t*>data(filled) + 1
    cdef Py_ssize_t n = len(filled) - 1
    cdef Split split = Split(-1, 0, False, BinSet([0, 0, 0, 0]), 0, False)
    if is_categorical:
        order_levels(gini, order, n)
    if two_classes:
        improve_split(two, two.weight, 0, is_categorical, order, n, &split)
    else:
        improve_split(gini, gini.weight, 0, is_categorical, order, n, &split)
    rows, bins = np.arange(256, dtype="u4").repeat(2), np.arange(256, dtype="u1")
    cdef LabelledRow spare[256]
    n = partition(<LabelledRow*>data(rows), 256, column_of(bins), &split, &spare[0])
    return split.score, rows[:2 * n:2], rows[2 * n::2]


def best_net_subset(gains, float alpha):
    order = np.arange(len(gains), dtype="u1")
    cdef NetGain criterion = NetGain(<float*>data(gains), 0, alpha, 0)
    order_levels(criterion, <uint8_t*>data(order), len(order))
    cdef Cut cut = best_cut(criterion, <uint8_t*>data(order), len(order), 0, len(order), -1e30)
    return cut.score, order, cut.position


def best_foil_cut(sums):
    order, (good, bad) = np.arange(len(sums), dtype="u1"), sums.sum(axis=0)
    cdef FoilGain criterion = FoilGain(
        <float*>data(sums), good, bad, 0, 0, 0, log_precision(good, bad), True, 0, 0
    )
    cdef Cut cut = best_cut(criterion, <uint8_t*>data(order), len(order), 0, len(order), -1e30)
    return cut.score, cut.position, cut.keeps_right


def outside(members):
    cdef BinSet others = complement(bin_set(<uint8_t*>data(members), len(members)))
    return [bin for bin in range(256) if has_bin(&others, bin)]
