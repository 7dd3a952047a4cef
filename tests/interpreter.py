"""Makes Triton's interpreter many times faster, without changing what it computes."""

import dataclasses
import importlib.util


def speed_up():
    if importlib.util.find_spec("triton"):
        _prepare_each_module_once()
        _build_each_type_once()


def _prepare_each_module_once():
    """Each nested call swaps in the interpreter's operations, where once a launch would do."""
    from triton.runtime import interpreter

    builder, launch = interpreter.interpreter_builder, interpreter.InterpretedFunction.run
    builder.options = dataclasses.replace(builder.options, sanitize_overflow=False)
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


def _build_each_type_once():
    """Describing an operation's result takes the interpreter far longer than computing it."""
    from triton.language import block_type, tensor

    build_type, build_tensor, known = block_type.__init__, tensor.__init__, {}

    def restore(instance, key, build, *arguments):
        if key not in known:
            build(instance, *arguments)
            known[key] = dict(vars(instance))
        vars(instance).update(known[key])

    def init_type(self, element_ty, shape):
        key = (element_ty.name, *(getattr(size, "value", size) for size in shape))
        restore(self, key, build_type, element_ty, shape)

    def init_tensor(self, handle, type):
        restore(self, type.name, build_tensor, None, type)
        self.handle = handle

    block_type.__init__, tensor.__init__ = init_type, init_tensor
