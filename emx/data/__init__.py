"""Samples for a model, read from the files that people have."""

from emx.data.samples import Samples, Source, read_samples
from emx.data.spec import TensorSpec

__all__ = ["Samples", "Source", "TensorSpec", "read_samples"]
