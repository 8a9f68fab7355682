from .ct import reconstruct_scan as reconstruct_scan
from .learn import learn_from_files as learn_from_files
from .reconstruct import reconstruct_files as reconstruct_files
from .report import write_report as write_report
from .reproduce import reproduce_figures as reproduce_figures
