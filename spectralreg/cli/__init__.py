"""The command line. It parses arguments, and calls one function of `spectralreg.commands`."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext

from spectralreg import commands
from spectralreg.cli.arguments import build_parser
from spectralreg.cli.compilation_cache import use_compilation_cache


def main(argv: Sequence[str] | None = None) -> int:
    """Return the exit status: 0 on success, 1 if a claim fails, and 2 on invalid input."""
    options = vars(build_parser().parse_args(argv))
    command_name, function_name = options.pop("command"), options.pop("function")
    # Detectors measure far fewer digits than float32 holds, and it halves the size of the basis.
    use_x64 = command_name != "ct"
    import jax

    from spectralreg._memory import is_out_of_memory, require_runtime_memory

    try:
        if argv is None:
            require_runtime_memory()
        with use_compilation_cache() if argv is None else nullcontext(), jax.enable_x64(use_x64):
            # Only `reproduce_figures` returns a bool: whether all claims hold.
            return int(getattr(commands, function_name)(**options) is False)
    except (ValueError, OSError, ImportError) as error:
        message = str(error)
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        detail = str(error).partition("\n")[0][:200] or type(error).__name__
        message = f"Out of memory ({detail}). Use smaller images, or raise the memory limit."
    except KeyboardInterrupt:
        return 130
    print(f"spectralreg {command_name}: {message}", file=sys.stderr)
    return 2
