"""An exception for each of the C library's error codes."""


class Error(Exception):
    """The base of all of Tenon's errors."""


class ArgumentError(Error, ValueError):
    """The call itself is wrong: an option, or an unknown name."""


class ModelError(Error, ValueError):
    """The model is malformed or breaks a rule of ONNX."""


class InputError(Error, ValueError):
    """An input does not suit the model, or its file is malformed."""


class UnsupportedError(Error, NotImplementedError):
    """Valid, but not something that Tenon does."""


class FileError(Error, OSError):
    """A file could not be read or written."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed."""


class LimitError(Error):
    """A size is over one of Tenon's limits."""


class CancelledError(Error):
    """The run was stopped through `RunOptions.terminate`."""


# Tracebacks and pickles should name the public module.
for _error in (Error, *Error.__subclasses__()):
    _error.__module__ = "tenon"
