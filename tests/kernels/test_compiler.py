"""The disk cache, and other processors. Each test compiles in processes of its own."""

import compileall
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import skdssgp
from skdssgp._kernels import compiler
from tests.helpers import python_command, run_python

pytestmark = pytest.mark.slow

FIT = """
    import numpy as np, skdssgp
    from numba.core.event import install_recorder
    from skdssgp._kernels.visits import run_schedule
    assert not run_schedule.signatures, "compiled at import"
    X = np.random.default_rng(0).normal(size=(500, 3))
    with install_recorder("numba:compile") as compiled:
        model = skdssgp.DSSGPClassifier(max_blocks=30, random_state=0)
        scores = model.fit(X, X[:, 0] > X[:, 1] ** 2).decision_function(X)
    print(sum(run_schedule.stats.cache_hits.values()), scores.tolist())
"""

INTERPRET = """
    import numpy as np, re
    from skdssgp._model.operators import Op
    from skdssgp._kernels.interpreter import run_programs
    from skdssgp._evolution.workspace import stack
    from skdssgp._model.program import Program
    from tests import reference
    from tests.problems import loaded
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 3))
    for op in Op:
        program = Program(tuple(reference.random_instructions(rng, 6, 3, (Op.ADD, op), 1)))
        outputs = loaded(X).outputs(*stack([program]), 100)[0]
        assert np.allclose(outputs, reference.run(program.instructions, X.T, 100), 1e-3, 1e-4), op
    code = run_programs.inspect_asm(run_programs.signatures[0])
    print(*set(re.findall(r"mulps.*%([xyz]mm)", code)))
"""

SMALL_KERNEL = """
    from skdssgp._model.operators import Instruction, Op
    from skdssgp._kernels.genes import encode
    from skdssgp._model.program import Program
    print(encode([Program((Instruction(Op.LOAD, 0, 0, 1.0),))])[0] >> 32)
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """A copy of the package, which new processes import."""
    copy = shutil.copytree(
        Path(skdssgp.__file__).parent,
        tmp_path / "skdssgp",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    return copy


def test_processes_that_start_together_on_a_cold_cache(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    processes = [
        subprocess.Popen(python_command(FIT), env=environment, stdout=subprocess.PIPE, text=True)
        for _ in range(2)
    ]
    cold = [process.communicate()[0] for process in processes]
    warm = run_python(FIT + "    assert not compiled.buffer", NUMBA_CACHE_DIR=str(tmp_path))
    assert min(output[0] for output in cold) == "0" and warm[0] == "1"
    assert cold[0][1:] == cold[1][1:] == warm[1:]


def test_an_edit_to_a_callee_in_another_file_is_noticed(installed):
    assert run_python(SMALL_KERNEL) == f"{0x3F800000}\n"
    bits = installed / "_kernels" / "intrinsics.py"
    bits.write_text(
        bits.read_text().replace("return builder.sext(", "return ir.IntType(64)(7) or (")
    )
    assert run_python(SMALL_KERNEL) == "7\n"


def test_an_install_with_nowhere_to_cache(installed):
    # Files where the folders would go stop even root.
    (installed / "_kernels" / "__pycache__").touch()
    blocked = str(installed / "py.typed")
    assert run_python(SMALL_KERNEL, HOME=blocked, XDG_CACHE_HOME=blocked) == f"{0x3F800000}\n"
    assert not list(installed.parent.rglob("*.nbi"))


def has_avx2():
    info = Path("/proc/cpuinfo")
    return info.exists() and " avx2" in info.read_text()


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not has_avx2(), reason="needs x86-64 with AVX2"
)
@pytest.mark.parametrize(("processor", "registers"), [("generic", "xmm"), ("haswell", "ymm")])
def test_the_interpreter_is_right_and_vectorised_on_other_processors(
    processor, registers, tmp_path, monkeypatch
):
    monkeypatch.chdir(Path(__file__).parents[2])
    options = {
        "NUMBA_CPU_NAME": processor,
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    assert run_python(INTERPRET, **options).split() == [registers]


def test_ctrl_c_inside_a_callback_of_llvm(tmp_path):
    source = """
        import signal
        from numba.core.codegen import CPUCodeLibrary

        signal.signal(signal.SIGINT, signal.default_int_handler)
        hook, signals = CPUCodeLibrary._object_compiled_hook.__func__, []

        def interrupted(*arguments):
            while signals:
                signal.raise_signal(signals.pop())
            return hook(*arguments)

        CPUCodeLibrary._object_compiled_hook = classmethod(interrupted)
        from skdssgp._kernels.genes import encode

        signals.append(signal.SIGINT)
        try:
            encode([])
        except KeyboardInterrupt:
            print("interrupted", len(encode([])))
    """
    assert run_python(source, NUMBA_CACHE_DIR=str(tmp_path)) == "interrupted 0\n"


@pytest.mark.parametrize("zipped", [False, True])
def test_an_install_without_source_files(installed, zipped):
    compileall.compile_dir(installed, legacy=True, quiet=1)
    for path in installed.rglob("*.py"):
        path.unlink()
    location = shutil.make_archive("site", "zip", base_dir="skdssgp") if zipped else ""
    source = f"""
        import sys
        sys.path.insert(0, {location!r})
        import skdssgp
        model = skdssgp.load({str(Path(__file__).parents[1] / "fixtures/version1/boosted.json")!r})
        exec(skdssgp.export.to_python(model), module := {{}})
        print(skdssgp.__file__[-4:], "site.zip" in skdssgp.__file__, len(module["COLUMNS"]))
    """
    assert run_python(source) == f".pyc {zipped} 5\n"


def test_a_verbose_boosted_fit_says_that_it_compiles_and_leaves_the_evolver_out(tmp_path):
    source = """
        import numpy as np, skdssgp
        from skdssgp._kernels.visits import run_visits
        rng = np.random.default_rng(0)
        X = rng.normal(size=(4000, 20))
        y = 1.5 * X[:, 0] + rng.logistic(size=4000) > 0
        skdssgp.BoostedGPClassifier(verbose=1, random_state=0).fit(X, y)
        assert not run_visits.signatures
    """
    cold, warm = (run_python(source, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert cold.count("Compiling the kernels") == 1 and "Compiling" not in warm


def test_the_digest_covers_every_module_that_the_kernels_import():
    package = Path(compiler.__file__).parent.parent
    sources = "".join(path.read_text() for path in package.glob("_kernels/*.py"))
    modules = set(re.findall(r"^from \.\.([\w.]+) import", sources, re.MULTILINE))
    assert modules
    assert {package / f"{name.replace('.', '/')}.py" for name in modules} <= {*compiler._SOURCES}
