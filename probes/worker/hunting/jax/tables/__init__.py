"""The many plain operations, as rows of names and arguments."""

from . import algebra, elementwise, reductions, shapes

GENERATORS = [*elementwise.ROWS, *reductions.ROWS, *shapes.ROWS, *algebra.ROWS]
