"""The Data page: add a dataset, and look at, rename and delete those that there are."""

from bandwise import Workspace
from pages.widgets import controls
from pages.widgets.add_form import add_form
from pages.widgets.dataset_panel import dataset_panel

controls.tabs({"Add a dataset": add_form, "Your datasets": dataset_panel}, "data_tab", Workspace())
