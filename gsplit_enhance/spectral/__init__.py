"""The audio way at run time: analysis, running the network, and its gains turned into audio or features."""
