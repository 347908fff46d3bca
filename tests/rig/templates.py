"""Afterword compiles its templates once for each home, and each test has a new home."""

import jinja2

_compile = jinja2.Environment.compile
_compiled = {}


def compile_once(environment, source, name=None, filename=None, *more, **options):
    """Stands in for `Environment.compile`, and gives the same code. The viewer compiles with its own `finalize`."""
    if filename is None or more or options:
        return _compile(environment, source, name, filename, *more, **options)
    if (key := (source, name, filename, environment.finalize)) not in _compiled:
        _compiled[key] = _compile(environment, source, name, filename)
    return _compiled[key]
