//! Tests of linking and lowering.
