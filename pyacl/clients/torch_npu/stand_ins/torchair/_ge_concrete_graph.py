"""Hides the wheel's package of this name, which every part that needs the graph engine imports."""

raise ImportError(
    "pyacl: this part of torchair needs the graph engine, whose device code cannot run on a CPU;"
    " use torchair.get_npu_backend() with torch.compile"
)
