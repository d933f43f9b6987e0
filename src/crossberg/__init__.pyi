from .language.conditions import col as col
from .language.edge_values import edge_rows as edge_rows
from .language.edge_values import edge_values as edge_values
from .language.scenario import scenario as scenario
from .language.table import Table as Table
from .plan.layout import ALL_FORMATS as ALL_FORMATS
from .plan.steps import LIBRARY as LIBRARY
from .report.dataframe import load as load
