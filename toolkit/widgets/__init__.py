"""Controls for the studies. Whatever a click does, Python can do."""

from toolkit.widgets.complexity import ComplexityExplorer
from toolkit.widgets.explorer import Explorer
from toolkit.widgets.flattening import FlatteningExplorer, StudyExplorer
from toolkit.widgets.trees import TreeExplorer

__all__ = ["ComplexityExplorer", "Explorer", "FlatteningExplorer", "StudyExplorer", "TreeExplorer"]
