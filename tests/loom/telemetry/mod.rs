//! Models of the telemetry.
