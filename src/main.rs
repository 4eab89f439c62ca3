//! shaderdiff: compares two shader compilers on a corpus.

mod backend;
mod isa;
mod pipeline;

fn main() {}
