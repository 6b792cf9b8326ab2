"""Prints the processor and the peers' versions."""

import os
from importlib.metadata import version
from pathlib import Path


def main() -> None:
    """Describe this Linux machine in a paragraph."""
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    cpu = {key.strip(): value.strip() for key, _, value in lines}
    avx512 = "avx512f" in cpu.get("flags", "").split()
    cores = len(os.sched_getaffinity(0))
    print(f"{cpu.get('model name', os.uname().machine)}, {cores} cores, {'with' if avx512 else 'without'} AVX-512.")
    if avx512 and cpu.get("vendor_id") != "GenuineIntel":
        print("scikit-learn-intelex uses AVX-512 only on Intel processors: see our AVX2 column for a like comparison.")
    names = [line.partition("==")[0] for line in Path(__file__).with_name("requirements.txt").read_text().split()]
    print("Peers:", ", ".join(f"{name} {version(name)}" for name in names) + ".")


if __name__ == "__main__":
    main()
