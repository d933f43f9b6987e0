collect_ignore = ["958dff7"]
