"""The diagonal blocks of KᵀK, in float64."""

import numpy as np
import scipy.sparse

from spectralreg.operators.tomography.gather import Table
from spectralreg.operators.tomography.symmetry import Symmetry, count_repeats


def compute_gram_blocks(table: Table, symmetry: Symmetry) -> list[np.ndarray]:
    """Return one block for each sector. `table` holds K's column for one pixel of each orbit.

    The rows of a block are indexed by (row of the transform, orbit). An orbit on a mirror line has
    fewer pixels than rows, and the redundant rows have the eigenvalue zero.
    """
    rays, weights = table
    group_order, orbit_count = symmetry.pixels.shape
    is_nonzero = weights != 0
    orbit = np.nonzero(is_nonzero)[1].astype(np.int32)
    entries = weights[is_nonzero] / np.sqrt(count_repeats(symmetry.pixels))[orbit]
    shape = symmetry.rays.shape[1], orbit_count
    columns = scipy.sparse.csr_array((entries, (rays[is_nonzero], orbit)), shape=shape)
    # overlaps[k, p, q] is the entry of KᵀK between pixel p and the image of q under symmetry k.
    overlaps = np.empty((group_order, orbit_count, orbit_count))
    for overlap, permutation in zip(overlaps, symmetry.rays, strict=True):
        (columns[permutation].T.tocsr() @ columns).toarray(out=overlap)

    blocks, row_offset = [], 0
    for copies, width in symmetry.sectors:
        rows = symmetry.transform[row_offset : row_offset + width]
        coefficients = np.einsum("jg,lgk->jlk", rows, rows[:, symmetry.products])
        blocks.append(
            np.block([[np.tensordot(c, overlaps, 1) for c in row] for row in coefficients])
        )
        row_offset += copies * width
    return blocks
