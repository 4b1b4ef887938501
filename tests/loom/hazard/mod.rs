//! Models of the hazard.
