"""The course: handing out its notebooks, and checking answers to their exercises."""

from toolkit.course.checking import check
from toolkit.course.handout import hand_out

__all__ = ["check", "hand_out"]
