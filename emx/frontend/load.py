"""Reads a model file, with its side files."""

import os
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import ModelProto

from emx.errors import InputError

ModelSource = str | os.PathLike[str] | ModelProto


def load_model(source: ModelSource) -> ModelProto:
    if isinstance(source, ModelProto):
        return source
    path = Path(source)
    try:
        return onnx.load(path, format="protobuf")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (DecodeError, ValueError, onnx.checker.ValidationError) as error:
        raise InputError(f"{path} is not a whole ONNX model ({error}); export it again") from None
