"""Hiding the private modules and base classes behind a public class."""

import inspect


def publish(kind: type, module: str) -> None:
    """Make a class appear to be defined in a public module, and to have no private base."""
    # Pickles name a class by its module, and only the public one will stay.
    kind.__module__ = module
    # Python reports a call with wrong arguments under the method's qualified name. That of an
    # inherited method would name a private base, and cannot name every class that shares it.
    for name, method in inspect.getmembers(kind, inspect.isroutine):
        function = inspect.unwrap(getattr(method, "__func__", method))
        is_ours = inspect.isfunction(function) and function.__module__.startswith("skdssgp.")
        if is_ours and name not in vars(kind) and not name.startswith("_"):
            function.__qualname__ = name
