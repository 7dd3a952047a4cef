"""Makes Triton's interpreter several times faster, without changing what it computes."""

import contextlib
import dataclasses


def speed_up():
    with contextlib.suppress(ImportError):
        from triton.runtime import interpreter

        builder, launch = interpreter.interpreter_builder, interpreter.InterpretedFunction.run
        builder.options = dataclasses.replace(builder.options, sanitize_overflow=False)
        # Each nested call swaps in the interpreter's operations, where once a launch would do.
        call, prepared = interpreter.InterpretedFunction.__call__, set()

        def run(function, *arguments, **keywords):
            prepared.clear()
            return launch(function, *arguments, **keywords)

        def nested_call(function, *arguments, **keywords):
            if function.fn.__module__ in prepared:
                return function.rewrite()(*arguments, **keywords)
            prepared.add(function.fn.__module__)
            return call(function, *arguments, **keywords)

        interpreter.InterpretedFunction.run = run
        interpreter.InterpretedFunction.__call__ = nested_call
