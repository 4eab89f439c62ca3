//! The optimizer.

mod simplify;

pub use simplify::{max_value, simplify};
