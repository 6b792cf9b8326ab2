"""Generates the benchmark's derived and synthetic data sets: prepare.py FOLDER [FILE...].

With no FILE it makes all that the folder lacks. ../README.md lists the public files that must be there already.
"""

import gzip
import os
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
from sklearn.datasets import dump_svmlight_file, make_classification
from workload import Array, load

Samples = tuple[Array, Array]
FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
SIDE = 28
T_SHIRT, SHIRT = 0, 6


def signs(positive: Array) -> Array:
    """Turn a condition into labels of -1 and +1."""
    return np.where(positive, 1, -1)


@cache
def fashion() -> Samples:
    """Load Fashion-MNIST's training images, with pixels in [0, 1], and their classes."""
    pixels, classes = (
        np.frombuffer(gzip.decompress((FASHION / name).read_bytes()), np.uint8, offset=header)
        for name, header in (("train-images-idx3-ubyte.gz", 16), ("train-labels-idx1-ubyte.gz", 8))
    )
    return pixels.reshape(-1, SIDE * SIDE) / 255, classes


def shirts() -> Samples:
    """Set shirts against T-shirts."""
    images, classes = fashion()
    chosen = (classes == T_SHIRT) | (classes == SHIRT)
    return images[chosen], signs(classes[chosen] == SHIRT)


def odd() -> Samples:
    """Set the odd classes against the even ones."""
    images, classes = fashion()
    return images, signs(classes % 2 == 1)


def shrunk(source: Callable[[], Samples], count: int, height: int, width: int) -> Samples:
    """Take the first images, averaged down to a height and a width."""
    images, labels = source()
    cells = images[:count].reshape(count, height, SIDE // height, width, SIDE // width)
    return cells.mean(axis=(2, 4)).reshape(count, -1), labels[:count]


def clusters() -> Samples:
    """Draw eight standardised clusters for each class, with 2% of the labels random."""
    x, y = make_classification(300_000, 50, n_informative=20, n_clusters_per_class=8, flip_y=0.02, random_state=0)
    return (x - x.mean(axis=0)) / x.std(axis=0), signs(y == 1)


def gaussian(rows: int, columns: int, signal: Callable[[Array], Array], noise: float) -> Samples:
    """Draw standard normal rows, labelled by the sign of a signal plus normal noise."""
    random = np.random.default_rng(0)
    x = random.standard_normal((rows, columns)).round(3)
    return x, signs(signal(x) + noise * random.standard_normal(rows) > 0)


def diagonal(x: Array) -> Array:
    """Project on the unit diagonal, which gives a standard normal signal."""
    return np.asarray(x.sum(axis=1) / np.sqrt(x.shape[1]))


GENERATED: dict[str, Callable[[], Samples]] = {
    "shirts.train": shirts,
    "shirts.csv": shirts,
    "fashion-odd.train": partial(shrunk, odd, 30_000, SIDE, SIDE),
    **{f"lupi-{n}.train": partial(shrunk, shirts, n, 7, 7) for n in (1000, 4000, 12_000)},
    **{f"lupi-{n}.privileged": partial(shrunk, shirts, n, 14, 14) for n in (1000, 4000, 12_000)},
    "lupi-4000.teacher": partial(shrunk, shirts, 4000, 2, 1),
    "odd-20000.train": partial(shrunk, odd, 20_000, 7, 7),
    "odd-20000.privileged": partial(shrunk, odd, 20_000, 14, 14),
    "clusters.train": clusters,
    "tall.csv": partial(gaussian, 1_000_000, 20, diagonal, 0.5),
    "ring.csv": partial(gaussian, 1_000_000, 2, lambda x: np.hypot(*x.T) - 1.2, 0.01),
    "wide.csv": partial(gaussian, 2000, 10_000, diagonal, 0.5),
    "noise.csv": partial(gaussian, 20_000, 20, diagonal, 100),
    # The signal and the noise have deviation √1.25 together, and one draw in 1,000 exceeds 3.09 deviations.
    "rare.csv": partial(gaussian, 100_000, 10, lambda x: diagonal(x) - 3.09 * np.sqrt(1.25), 0.5),
}

# A random sample of the rows of some public files; None takes them all.
EXCERPTS: dict[str, tuple[list[str], int | None]] = {
    "ijcnn1.csv": (["ijcnn1.train"], None),
    "ijcnn1-100.train": (["ijcnn1.train"], 100),
    "ijcnn1-5000.train": (["ijcnn1.train"], 5000),
    "cadata-1000.train": (["cadata.train"], 1000),
    "cadata-20000.train": (["cadata.train", "cadata.test"], 20_000),
}


def samples(folder: Path, name: str) -> Samples:
    """Make a file's rows and targets."""
    if name in GENERATED:
        return GENERATED[name]()
    if name not in EXCERPTS:
        sys.exit(f"{folder / name} is missing, and is not generated: see crates/bench/README.md")
    files, count = EXCERPTS[name]
    parts = [load(folder / file) for file in files]
    rows, targets = np.vstack([x.toarray() for x, _ in parts]), np.concatenate([y for _, y in parts])
    chosen = np.random.default_rng(0).permutation(len(targets))[:count]
    return rows[chosen], targets[chosen]


def write(path: Path, x: Array, y: Array) -> None:
    """Write CSV or LIBSVM text, as the name asks, with five decimals."""
    unfinished = path.with_name(f"{path.name}.partial")
    if path.suffix == ".csv":
        header = ",".join(["y", *(f"x{j + 1}" for j in range(x.shape[1]))])
        np.savetxt(unfinished, np.column_stack([y, x.round(5)]), "%g", ",", header=header, comments="")
    else:
        dump_svmlight_file(x.round(5), y, str(unfinished), zero_based=False)
    unfinished.replace(path)


def main() -> None:
    """Make the named files, or all, unless they exist."""
    if len(sys.argv) == 1:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or [*GENERATED, *EXCERPTS]:
        if not (folder / name).exists():
            print(f"making {name}", file=sys.stderr)
            write(folder / name, *samples(folder, name))


if __name__ == "__main__":
    main()
