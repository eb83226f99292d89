"""Model files of every kind. The packages that define and run the models never import this one."""
