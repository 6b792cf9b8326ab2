"""A row of workloads.json, and its data."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.datasets import load_svmlight_file

Array = NDArray[Any]


def load(path: Path) -> tuple[sparse.csr_matrix, Array]:
    """Read a LIBSVM file, through a binary copy in the cache folder beside it."""
    copy = path.parent / "cache" / f"{path.name}.npz"
    if not copy.exists() or copy.stat().st_mtime < path.stat().st_mtime:
        x, y = load_svmlight_file(str(path), zero_based=False)
        copy.parent.mkdir(exist_ok=True)
        partial = copy.with_suffix(".partial.npz")
        np.savez(partial, data=x.data, indices=x.indices, indptr=x.indptr, y=y)
        partial.replace(copy)
    with np.load(copy) as stored:
        return sparse.csr_matrix((stored["data"], stored["indices"], stored["indptr"])), stored["y"]


@dataclass(frozen=True)
class Workload:
    """What the peers are to solve."""

    folder: Path
    row: dict[str, Any]
    asmo: str | None

    @property
    def settings(self) -> dict[str, Any]:
        """The parameters and kernel settings, by their names in the model."""
        return dict(self.row["set"])

    def path(self, role: str) -> Path:
        """Locate the train, test or privileged file."""
        return self.folder / str(self.row[role])

    def dense(self, role: str, width: int | None = None) -> tuple[Array, Array]:
        """Load a file's rows, padded or cut to a width if one is given, and its targets."""
        x, y = load(self.path(role))
        x.resize(len(y), width or x.shape[1])
        return x.toarray(), y
