//! membarrier.
