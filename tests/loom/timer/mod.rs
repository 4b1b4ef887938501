//! Models of the timer.
