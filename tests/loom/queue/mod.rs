//! Models of the queue.
