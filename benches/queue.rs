//! `Queue` beside the queues that the standard library offers.

fn main() {}
