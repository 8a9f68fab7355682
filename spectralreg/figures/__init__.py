"""The paper figures. Each module has the functions `compute_result` and `draw_figure`."""
