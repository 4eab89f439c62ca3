//! The optimizer.

use super::ir::{Builder, Op, Type, Value};

/// A simpler value that equals this instruction's, if there is one.
pub fn simplify(_: &mut Builder, _: Op, _: Type, _: &[Value]) -> Option<Value> {
    None
}
