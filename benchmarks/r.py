"""A peer in R, timed inside R. It needs Rscript on the path, with that package."""

import subprocess
import tempfile
from dataclasses import dataclass

import numpy as np


@dataclass
class InR:
    package: str
    call: str  # on the matrix X
    X: np.ndarray

    def seconds(self) -> float:
        with tempfile.NamedTemporaryFile() as file:
            self.X.astype(float).tofile(file.name)
            script = (
                f"library({self.package}); X <- readBin('{file.name}', 'double', {self.X.size});"
                f"X <- matrix(X, {len(self.X)}, byrow = TRUE); colnames(X) <- 1:ncol(X);"
                f"took <- c(); while (length(took) < 2 || sum(took) < 3)"
                f"  took <- c(took, system.time({self.call})[3]); cat(min(took))"
            )
            return float(subprocess.check_output(["Rscript", "-e", script]))
