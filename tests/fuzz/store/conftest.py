# Its case files are data for a test, and no corpus of this project.
collect_ignore = ["release_0_2"]
