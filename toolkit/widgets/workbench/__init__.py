"""The workbench: five steps over one `studies.Study`.

`bench` holds the state and answers the page. `setup_steps` and `result_steps` write each step with
the controls of `form`, and `page` shows them.
"""

from toolkit.widgets.workbench.bench import Workbench

__all__ = ["Workbench"]
