"""The figures that the two papers report."""

# Class-to-image paper, Tables 1 and 2, MSRC: MAP, and the share of patches kept.
MSRC = {
    "I2C": (0.3549, 1.0),
    "C2I": (0.3438, 1.0),
    "LC2I-L1-FS": (0.5679, 0.0335),
    "LC2I-L1": (0.6379, 0.0335),
}

# Contextual-metrics paper, Table 1, Corel: F1.
COREL = {"CML, λ = 0": 0.373, "CML, λ = 0.1": 0.380}
