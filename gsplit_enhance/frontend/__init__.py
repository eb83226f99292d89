"""From audio to cepstra, and the linear steps between cepstra and a recogniser."""
