#!/usr/bin/env python3
"""Compiles the GPU kernels with no GPU, and prints their registers, spills and the instructions in each loop.

    pip install nvidia-cuda-nvrtc-cu12 nvidia-cuda-nvdisasm     # for NVIDIA targets
    apt install clang-15                                        # for AMD targets
    bench/gpu-instructions.py sm_90 gfx90a gfx1030 --left 9

Every branch backwards is shown as a loop, though clang also branches back from code that it moved out of line.
A driver's own OpenCL compiler may choose other instructions.
"""

import argparse
import collections
import ctypes
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

BENCH = Path(__file__).resolve().parent
KERNELS = BENCH.parent / "gpu/src/kernels"
FILES = ["common.cl", "extend.cl", "count_tails.cl", "multiply.cl"]


def nvidia_file(pattern: str) -> Path:
    for path in (Path(sysconfig.get_path("purelib")) / "nvidia").rglob(pattern):
        return path
    sys.exit(f"{pattern} is missing: pip install nvidia-cuda-nvrtc-cu12 nvidia-cuda-nvdisasm")


def as_cuda(source: str) -> str:
    source = source.replace("(uint2)(", "make_uint2(")
    source = re.sub(r"\bglobal |\blocal (?=(const )?(uint|char) \*)", "", source)
    source = re.sub(r"^(\s+)local ", r"\1__shared__ ", source, flags=re.MULTILINE)
    return (BENCH / "gpu-as-cuda.h").read_text() + source


def nvrtc_output(nvrtc: ctypes.CDLL, program: ctypes.c_void_p, name: str) -> bytes:
    size = ctypes.c_size_t()
    getattr(nvrtc, f"nvrtcGet{name}Size")(program, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    getattr(nvrtc, f"nvrtcGet{name}")(program, buffer)
    return buffer.raw


def compile_for_nvidia(source: str, target: str, left: int) -> tuple[list[str], str]:
    """Gives the lines on each kernel's resources, and the assembly."""
    nvrtc = ctypes.CDLL(str(nvidia_file("libnvrtc.so*")))
    program = ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), as_cuda(source).encode(), b"stars.cu", 0, None, None)
    options = [f"-arch={target}", "-default-device", "--ptxas-options=-v"]
    options += ["-DGROUP=32", "-DCARRY_SAVE=1", f"-DLEFT={left}"]
    encoded = (ctypes.c_char_p * len(options))(*map(str.encode, options))
    failed = nvrtc.nvrtcCompileProgram(program, len(options), encoded)
    log = nvrtc_output(nvrtc, program, "ProgramLog").decode()
    if failed:
        sys.exit(log)
    with tempfile.NamedTemporaryFile() as binary:
        binary.write(nvrtc_output(nvrtc, program, "CUBIN"))
        binary.flush()
        command = [str(nvidia_file("nvdisasm")), "-c", binary.name]
        assembly = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return re.findall(r"entry function '\w+'|\d+ bytes spill stores|Used \d+ registers|\d+ bytes smem", log), assembly


def compile_for_amd(source: str, target: str, left: int, clang: str) -> tuple[list[str], str]:
    """Gives the lines on each kernel's resources, and the assembly."""
    group = 64 if target.startswith("gfx9") else 32
    command = [clang, "-x", "cl", "-cl-std=CL1.2", "-target", "amdgcn-amd-amdhsa", f"-mcpu={target}", "-nogpulib"]
    command += ["-O3", "-S", "-o", "-", f"-DGROUP={group}", "-DCARRY_SAVE=0", f"-DLEFT={left}", "-"]
    source = (BENCH / "gpu-as-amd.h").read_text() + source
    assembly = subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True).stdout
    resources = r"amdhsa_kernel \w+|\bNumVgprs: \d+|ScratchSize: \d+|LDSByteSize: \d+"
    return re.findall(resources, assembly), assembly


def print_loops(assembly: str) -> None:
    """A loop is the code between a label and a branch back to it, inner loops included."""
    operations: list[str] = []
    labels: dict[str, int] = {}
    for line in assembly.splitlines():
        if found := re.match(r"(extend|count_tails|multiply):", line):
            print(f"  {found[1]}")
        elif found := re.match(r"(\.L\w+):", line):
            labels[found[1]] = len(operations)
        elif found := re.match(r"\s+/\*[0-9a-f]{4}\*/\s+(?:@\S+ )?([A-Z0-9]+)|\t([a-z]+_\w+)", line):
            operations.append(found[1] or found[2])
            target = re.search(r"(?:BRA|branch).*?(\.L\w+)", line)
            body = operations[labels[target[1]] :] if target and target[1] in labels else []
            if len(body) > 4:
                common = collections.Counter(body).most_common(5)
                print(f"    a loop of {len(body)}:", ", ".join(f"{count} {name}" for name, count in common))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("targets", nargs="+", metavar="TARGET", help="sm_NN for NVIDIA, gfxNNN for AMD")
    parser.add_argument("--left", type=int, default=9, help="the even columns that a stem leaves (default: 9)")
    parser.add_argument("--clang", default="clang-15", help="the compiler for AMD targets (default: clang-15)")
    parser.add_argument("--assembly", action="store_true", help="print the whole assembly too")
    arguments = parser.parse_args()
    source = "".join((KERNELS / name).read_text() for name in FILES)
    for target in arguments.targets:
        if target.startswith("sm_"):
            resources, assembly = compile_for_nvidia(source, target, arguments.left)
        else:
            resources, assembly = compile_for_amd(source, target, arguments.left, arguments.clang)
        print(f"{target}:" + re.sub(r",? ?(entry function|amdhsa_kernel) ", "\n  ", ", ".join(resources)))
        print_loops(assembly)
        if arguments.assembly:
            print(assembly)


if __name__ == "__main__":
    main()
