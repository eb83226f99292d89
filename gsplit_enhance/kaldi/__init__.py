"""Kaldi's file formats and naming conventions."""
