"""Which rows of a table belong to the same patient."""

import numpy as np


def sample_patients(
    patients: np.ndarray, n_patients: int, random_state: int | np.random.Generator | None
) -> np.ndarray:
    """Choose `n_patients` at random, and tell for each row whether its patient was chosen.

    `patients` holds each row's patient as a code from 0 upward.
    """
    random = np.random.default_rng(random_state)
    position_in_draw = random.permutation(patients.max() + 1)
    return position_in_draw[patients] < n_patients
