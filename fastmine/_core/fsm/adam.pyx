"""Trains FSM's fuzzy nodes on mini-batches with Adam (Kingma and Ba, 2015).

A set of nodes is a `fastmine.models.fsm.nodes.TiledNodes`, whose arrays are changed in place.
"""

from cython.parallel cimport parallel, prange, threadid
from libc.math cimport fabsf, pow, sqrtf
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from fastmine._core.common.memory cimport reserve
from fastmine._core.common.simd cimport TILE, decay, floored_decay, lane_max, lane_sum, least, most
from fastmine._core.fsm.gradients cimport CHUNK, Chunk, add_gradients
from fastmine._core.fsm.mixture cimport (
    RANK, Mixture, as_mixture, derive, greatest, line_of, log_terms
)
from fastmine._core.fuzzy.membership cimport (
    BATCH, CENTRE, SHARPNESS, Row, Rows, as_rows, prefetch_row, row_at
)

from fastmine._core.threads import allow_interrupt

cdef enum:
    BLOCK = 32      # rows, at least, in a part of a batch
    MAX_PARTS = 8   # the parts depend on a batch's size alone, so sums do not depend on threads

cdef struct AdamSettings:
    # models/fsm/settings.py says what each one means.
    float likelihood, rate
    float centre_prior, width_prior, level_prior, rotation_prior, rotation_rate

cdef struct AdamJob:
    Mixture mixture
    AdamSettings settings
    Rows rows
    const int32_t* labels       # by row
    const int64_t* order        # batches are taken from it in turn, cyclically
    const float* free           # like `parameters`: 1 where it may move, or 0
    const float* sharpest       # by number: the limit of the logarithm
    Py_ssize_t n_rows, batch_size, n_steps, n_parts, size
    float* sums                 # by part, like `tiles`
    float* scratch              # by thread; there are at most as many threads as parts
    float* first_moment
    float* second_moment
    float* inverses


def adapt(
    list all_nodes, list orders, inputs, const int32_t[::1] labels, AdamSettings settings,
    Py_ssize_t batch_size, Py_ssize_t n_steps, int n_threads,
):
    """Move each set of nodes by so many steps on its own rows.

    The objective is the sum of log p(C|x) + likelihood * log p(x, C), plus the priors.
    """
    cdef list keep = []
    cdef AdamJob* jobs = <AdamJob*>reserve(keep, len(orders) * sizeof(AdamJob))
    cdef Py_ssize_t i, step, n_jobs = len(orders)
    for i in range(n_jobs):
        jobs[i] = _make_job(all_nodes[i], orders[i], inputs, batch_size, n_jobs == 1, keep)
        jobs[i].labels, jobs[i].settings, jobs[i].n_steps = &labels[0], settings, n_steps
    if n_jobs > 1:  # several sets occur only on small tables, and take a thread each
        for i in prange(n_jobs, nogil=True, schedule="dynamic", num_threads=n_threads):
            for step in range(n_steps):
                _step(&jobs[n_jobs - 1 - i], step, 1)
    for step in range(n_steps if n_jobs == 1 else 0):
        with nogil:
            _step(jobs, step, min(n_threads, jobs.n_parts))
        allow_interrupt()


cdef AdamJob _make_job(
    nodes, const int64_t[::1] order, inputs, Py_ssize_t batch_size, bint in_parts, list keep
) except *:
    cdef const float[:, :, ::1] free = nodes.free
    cdef const float[::1] sharpest = nodes.spec.sharpest
    cdef AdamJob job
    job.rows = as_rows(inputs)
    job.mixture = as_mixture(nodes, job.rows)
    job.order, job.free, job.sharpest = &order[0], &free[0, 0, 0], &sharpest[0]
    job.n_rows, job.batch_size = order.shape[0], min(batch_size, order.shape[0])
    job.n_parts, job.size = 1, free.size
    while in_parts and job.n_parts < MAX_PARTS and 2 * job.n_parts * BLOCK <= job.batch_size:
        job.n_parts *= 2
    cdef Py_ssize_t n_lanes = job.mixture.n_tiles * TILE
    job.sums = <float*>reserve(
        keep,
        ((job.n_parts + 2) * job.size + (job.n_parts * (CHUNK + 1) + RANK * RANK) * n_lanes)
        * sizeof(float),
    )
    job.first_moment = job.sums + job.n_parts * job.size
    job.second_moment = job.first_moment + job.size
    job.inverses = job.second_moment + job.size
    job.scratch = job.inverses + RANK * RANK * n_lanes
    derive(&job.mixture, job.inverses)
    return job


cdef void _step(AdamJob* job, Py_ssize_t step, int n_threads) noexcept nogil:
    cdef Py_ssize_t part, t
    if n_threads > 1:
        with parallel(num_threads=n_threads):
            for part in prange(job.n_parts, schedule="static"):
                _sum_gradients(job, step, part, threadid())
            for t in prange(job.mixture.n_tiles, schedule="static"):
                _add_parts(job, t)
    else:
        for part in range(job.n_parts):
            _sum_gradients(job, step, part, 0)
        for t in range(job.mixture.n_tiles):
            _add_parts(job, t)
    _apply_chain_rule(job)
    _update_parameters(job, step)
    derive(&job.mixture, job.inverses)


cdef void _add_parts(const AdamJob* job, Py_ssize_t t) noexcept nogil:
    cdef float* sums = line_of(&job.mixture, job.sums, t, 0)
    cdef Py_ssize_t part, i
    for part in range(1, job.n_parts):
        for i in range(job.mixture.layout.height * TILE):
            sums[i] += sums[part * job.size + i]


cdef void _sum_gradients(
    const AdamJob* job, Py_ssize_t step, Py_ssize_t part, int thread
) noexcept nogil:
    """The objective's derivatives by the lines of `tiles`, summed over a part of the batch."""
    cdef const Mixture* m = &job.mixture
    cdef Py_ssize_t i, t, size, n_lanes = m.n_tiles * TILE
    cdef Py_ssize_t start = job.batch_size * part // job.n_parts
    cdef Py_ssize_t n = job.batch_size * (part + 1) // job.n_parts - start
    cdef Py_ssize_t place = (step * job.batch_size + start) % job.n_rows
    cdef float* terms = job.scratch + thread * (CHUNK + 1) * n_lanes
    cdef float* sums = job.sums + part * job.size
    cdef Row rows[CHUNK]
    cdef int32_t labels[CHUNK]
    cdef bint has_missing
    memset(sums, 0, job.size * sizeof(float))
    while n:
        size = min(n, <Py_ssize_t>CHUNK)
        for i in range((size + BATCH - 1) // BATCH * BATCH):
            rows[i], labels[i] = row_at(&job.rows, job.order[place]), job.labels[job.order[place]]
            prefetch_row(&job.rows, job.order[place])
            place = place + 1 if place + 1 < job.n_rows else 0
        has_missing = log_terms(m, rows, size, terms)
        for i in range(size):
            _responsibilities(job, labels[i], terms + i * n_lanes, terms + CHUNK * n_lanes)
        for t in range(m.n_tiles):
            _sum_tile_gradients(job, t, Chunk(size, has_missing, &rows[0], terms + t * TILE), sums)
        n -= size


cdef inline void _responsibilities(
    const AdamJob* job, int32_t label, float* terms, float* own
) noexcept nogil:
    """Turn log terms into each node's responsibility within the class, less that overall."""
    cdef const Mixture* m = &job.mixture
    cdef float totals[TILE]
    cdef float own_totals[TILE]
    cdef float top, own_top, of_all, of_own, lowest = -3e38
    cdef Py_ssize_t t, lane, i
    for i in range(m.n_tiles * TILE):
        own[i] = terms[i] if m.labels[i] == label else lowest
    top, own_top = greatest(terms, m.n_tiles), greatest(own, m.n_tiles)
    if own_top == lowest:
        memset(terms, 0, m.n_tiles * TILE * sizeof(float))
        return
    for lane in range(TILE):
        totals[lane], own_totals[lane] = 0, 0
    for t in range(m.n_tiles):
        for lane in range(TILE):
            i = t * TILE + lane
            terms[i], own[i] = decay(top - terms[i]), decay(own_top - own[i])
            totals[lane] += terms[i]
            own_totals[lane] += own[i]
    of_all = 1 / lane_sum(totals)
    of_own = (1 + job.settings.likelihood) / lane_sum(own_totals)
    for i in range(m.n_tiles * TILE):
        terms[i] = own[i] * of_own - terms[i] * of_all


cdef inline void _sum_tile_gradients(
    const AdamJob* job, Py_ssize_t t, Chunk whole, float* sums
) noexcept nogil:
    """Add one tile's gradients, skipping the rows whose weights in it are all negligible."""
    cdef Row rows[CHUNK]
    cdef float memory[(CHUNK + 1) * TILE]
    cdef float* weights = memory + (-<size_t>memory) % 64 // sizeof(float)
    cdef float weight, negligible = 0.05 * job.settings.likelihood
    cdef Py_ssize_t i, lane, n = 0
    cdef int active
    for i in range(whole.n_rows):
        rows[n], active = whole.rows[i], 0
        for lane in range(TILE):
            weight = whole.weights[i * job.mixture.n_tiles * TILE + lane]
            weights[n * TILE + lane] = weight
            active |= fabsf(weight) > negligible
        n += active
    if n:
        add_gradients(&job.mixture, t, Chunk(n, whole.has_missing, &rows[0], weights), sums)


cdef void _apply_chain_rule(AdamJob* job) noexcept nogil:
    """Turn `sums` into the derivatives by `parameters`, and add the batch's share of the priors."""
    cdef Mixture* m = &job.mixture
    cdef const AdamSettings* s = &job.settings
    cdef Py_ssize_t t, j, a, b, slot, lane, last = m.layout.height - 1
    cdef float share = <float>job.batch_size / job.n_rows, total = 0, count, mean, top, z, u
    cdef float lanes[TILE]
    cdef float counts[TILE]
    cdef const float* given
    cdef const float* line
    cdef const float* weights
    cdef const float* free
    cdef float* out
    for j in range(m.layout.n_numbers):
        for lane in range(TILE):
            lanes[lane], counts[lane] = 0, 1e-9
        for t in range(m.n_tiles):
            given = line_of(m, m.parameters, t, 2 * j + 1)
            free = line_of(m, <float*>job.free, t, 2 * j + 1)
            for lane in range(TILE):
                lanes[lane] += given[lane] * free[lane]
                counts[lane] += free[lane]
        mean = lane_sum(lanes) / lane_sum(counts)
        for t in range(m.n_tiles):
            given, line = line_of(m, m.parameters, t, 2 * j), line_of(m, m.tiles, t, 2 * j)
            out, weights = line_of(m, job.sums, t, 2 * j), line_of(m, job.sums, t, last)
            for lane in range(TILE):
                out[CENTRE + lane] -= share * s.centre_prior * given[CENTRE + lane]
                out[SHARPNESS + lane] = (
                    out[SHARPNESS + lane] * line[SHARPNESS + lane] + weights[lane]
                    - share * s.width_prior * (given[SHARPNESS + lane] - mean)
                )
    for t in range(m.n_tiles):
        given = line_of(m, m.parameters, t, m.layout.first_slot)
        line = line_of(m, m.tiles, t, m.layout.first_slot)
        out, weights = line_of(m, job.sums, t, m.layout.first_slot), line_of(m, job.sums, t, last)
        total += lane_sum(weights)
        for j in range(m.layout.n_categoricals):
            for lane in range(TILE):
                lanes[lane] = 0
            # The prior is so many rows with the levels' overall shares.
            for slot in range(m.bounds[j], m.bounds[j + 1]):
                count = share * s.level_prior * m.shares[slot]
                for lane in range(TILE if count else 0):
                    out[slot * TILE + lane] = count - out[slot * TILE + lane]
                    lanes[lane] += out[slot * TILE + lane]
            for slot in range(m.bounds[j], m.bounds[j + 1]):
                for lane in range(TILE if m.shares[slot] else 0):
                    out[slot * TILE + lane] -= lanes[lane] * floored_decay(line[slot * TILE + lane])
        given = line_of(m, m.parameters, t, m.first_rotation)
        out = line_of(m, job.sums, t, m.first_rotation)
        for j in range(m.layout.n_numbers if m.rotated else 0):
            for a in range(RANK):
                for lane in range(TILE):
                    z = 0
                    for b in range(RANK):
                        z += (
                            job.inverses[((t * RANK + a) * RANK + b) * TILE + lane]
                            * given[(j * RANK + b) * TILE + lane]
                        )
                    u = given[(j * RANK + a) * TILE + lane]
                    out[(j * RANK + a) * TILE + lane] += (
                        weights[lane] * z - share * s.rotation_prior * u / (<float>1 + u * u)
                    )
    top, count = -1e30, 0
    for t in range(m.n_tiles):
        top = max(top, lane_max(line_of(m, m.parameters, t, last)))
    for t in range(m.n_tiles):
        given = line_of(m, m.parameters, t, last)
        for lane in range(TILE):
            lanes[lane] = decay(top - given[lane])
        count += lane_sum(lanes)
    for t in range(m.n_tiles):
        given, out = line_of(m, m.parameters, t, last), line_of(m, job.sums, t, last)
        for lane in range(TILE):
            out[lane] -= total / count * decay(top - given[lane])


cdef void _update_parameters(AdamJob* job, Py_ssize_t step) noexcept nogil:
    """Adam's step, whose rate falls to zero. It grows with a node's width, and with u."""
    cdef Mixture* m = &job.mixture
    cdef float rate = job.settings.rate * (1 - <float>step / job.n_steps) / (1 - pow(0.8, step + 1))
    cdef float unbias = 1 / (1 - pow(0.98, step + 1)), lowest = -4, highest
    cdef float* steps = job.sums
    cdef float* first_moment = job.first_moment
    cdef float* second_moment = job.second_moment
    cdef const float* free = job.free
    cdef const float* line
    cdef float* own
    cdef Py_ssize_t i, t, j, lane
    for i in range(job.size):
        first_moment[i] += <float>0.2 * (steps[i] - first_moment[i])
        second_moment[i] += <float>0.02 * (steps[i] * steps[i] - second_moment[i])
        steps[i] = rate * free[i] * first_moment[i] / sqrtf(second_moment[i] * unbias + <float>1e-8)
    for t in range(m.n_tiles):
        for j in range(m.layout.n_numbers):
            own, line = line_of(m, steps, t, 2 * j), line_of(m, m.tiles, t, 2 * j)
            for lane in range(TILE):
                own[CENTRE + lane] /= line[SHARPNESS + lane]
        own, line = line_of(m, steps, t, m.first_rotation), line_of(m, m.tiles, t, m.first_rotation)
        for i in range((m.layout.height - 1 - m.first_rotation) * TILE):
            own[i] *= job.settings.rotation_rate + fabsf(line[i])
    for i in range(job.size):
        m.parameters[i] += steps[i]
    for t in range(m.n_tiles):
        for j in range(m.layout.n_numbers):
            own, highest = line_of(m, m.parameters, t, 2 * j + 1), job.sharpest[j]
            for lane in range(TILE):
                own[lane] = least(most(own[lane], lowest), highest)
