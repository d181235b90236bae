"""The child process that holds R. It answers requests on its standard input until that closes."""

import os
import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np


def _to_r(value: Any) -> Any:
    from rpy2 import robjects
    from rpy2.robjects import numpy2ri

    if value is None:
        return robjects.NULL
    if isinstance(value, dict):
        return robjects.ListVector([(name, _to_r(each)) for name, each in value.items()])
    if isinstance(value, list):
        return robjects.r["list"](*map(_to_r, value))
    array = np.atleast_1d(value)
    if array.dtype.kind in "OU":
        return robjects.StrVector([robjects.NA_Character if each is None else each for each in array.tolist()])
    converted = numpy2ri.numpy2rpy(array.astype(np.float64, copy=False))
    return converted if array.ndim > 1 else robjects.r["as.numeric"](converted)


def _answer(functions: dict[str, Any], name: str, packages: tuple[str, ...], arguments: Any) -> tuple[str, Any]:
    try:
        from rpy2 import robjects
    except Exception as error:  # a version of rpy2 that does not suit this R fails with cffi's own error
        return "start", str(error)
    for package in packages:
        if not robjects.r["requireNamespace"](package, quietly=True)[0]:
            return "package", package
    if not functions:
        defined = robjects.r(Path(__file__).with_name("functions.R").read_text(encoding="utf-8"))
        functions.update(zip(defined.names, defined, strict=True))
    try:
        result = functions[name](**{key: _to_r(value) for key, value in arguments.items()})
    except Exception as error:
        return "error", str(error)
    return "done", {key: np.array(value) for key, value in zip(result.names, result, strict=True)}


def serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever R prints must stay out of the answers
    functions: dict[str, Any] = {}
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        pickle.dump(_answer(functions, *pickle.load(sys.stdin.buffer)), answers)
        answers.flush()


if __name__ == "__main__":
    serve()
