//! The commonest operations on plain 32-bit floats, in `f32`, for values of no special kind.
//!
//! They give what [`FloatOp::apply`] gives, and a test holds them to it.

use super::cell::{Cancelled, Cell, Kind, Rows, Trust, each};
use super::float::{Float, FloatOp, worst};

const UNIT: f32 = f32::EPSILON;
/// An error this large covers a flushed denormal, times any factor below [`MOST`].
const LEAST: f32 = 1e-15;
const MOST: f32 = 1e9;

#[inline]
pub fn apply(op: FloatOp, float: Float, rows: Rows) {
    if float != Float::plain(32) {
        return op.apply(float, rows);
    }
    match op {
        FloatOp::Add => run(op, rows, |[a, b]| sum(a, b, a.value + b.value)),
        FloatOp::Sub => run(op, rows, |[a, b]| sum(a, b, a.value - b.value)),
        FloatOp::Mul => run(op, rows, |[a, b]| {
            let (value, spread) = (a.value * b.value, spread(a, b)?);
            let rounds = spread > 0.0 || a.is_long() && b.is_long();
            rounds.then_some(Real { value, error: spread + UNIT * value.abs() })
        }),
        FloatOp::Fma => run(op, rows, |[a, b, c]| {
            let value = (f64::from(a.value) * f64::from(b.value) + f64::from(c.value)) as f32;
            let spread = spread(a, b)? + c.error;
            let error = spread + UNIT * (2.0 * (a.value * b.value).abs() + c.value.abs());
            let rounds = spread > 0.0 || a.is_long() || b.is_long() || c.is_long();
            rounds.then_some(Real { value, error })
        }),
        _ => op.apply(float, rows),
    }
}

#[derive(Clone, Copy)]
struct Real {
    value: f32,
    error: f32,
}

impl Real {
    /// Whether it has too many digits for arithmetic on it to count as exact.
    #[inline(always)]
    fn is_long(self) -> bool {
        self.value.to_bits() & 0xff != 0
    }
}

#[inline(always)]
fn sum(a: Real, b: Real, value: f32) -> Option<Real> {
    let spread = a.error + b.error;
    let error = spread + UNIT * (a.value.abs() + b.value.abs());
    (spread > 0.0 || a.is_long() || b.is_long()).then_some(Real { value, error })
}

/// How far the errors of the factors move a product.
#[inline(always)]
fn spread(a: Real, b: Real) -> Option<f32> {
    let (left, right) = (a.value.abs(), b.value.abs() + b.error);
    (left + right < MOST).then_some(a.error * right + b.error * left)
}

/// The lanes for which there is no estimate go to the operation itself.
#[inline(never)]
fn run<const N: usize>(op: FloatOp, mut rows: Rows, estimate: impl Fn([Real; N]) -> Option<Real>) {
    let rest = rows.try_map(
        #[inline(always)]
        |cells: [Cell; N]| {
            let real =
                |cell: Cell| Real { value: f32::from_bits(cell.bits as u32), error: cell.error };
            let Real { value, error } = estimate(each(cells, real))?;
            let is_sure = cells.iter().fold(0, |doubts, cell| doubts | cell.trust as u8) == 0;
            let trust = if is_sure { Trust::Sure } else { worst(&cells) };
            let cell = Cell { error, trust, kind: Kind::F32, ..Cell::float(value) };
            let is_plain = cells.iter().all(|cell| cell.cancelled == Cancelled::NOTHING);
            (is_plain && LEAST < error && error < MOST).then_some(cell)
        },
    );
    if rest != 0 {
        op.apply(Float::plain(32), Rows { lanes: rest, ..rows });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verify::random::Random;

    #[test]
    fn a_shortcut_gives_what_the_operation_gives() {
        let mut random = Random::new(1);
        let mut cell = || {
            let scale = random.pick(&[0.0, 1e-42, 1e-30, 1e-19, 1e-10, 1.0, 1.0, 1.0, 1e8, 1e37]);
            let digits = random.pick(&[u32::MAX, u32::MAX << 19, u32::MAX << 23]);
            let value = (random.between(-8.0, 8.0) * scale) as f32;
            let error = random.pick(&[0.0, 0.0, 0.0, 1e-38, 1e-3, value.abs() * 1e-6]);
            let trust = random.pick(&[Trust::Sure, Trust::Sure, Trust::Unsure, Trust::Unset]);
            let cancelled = Cancelled::at_least(random.pick(&[0.0, 0.0, 0.0, 3.0]));
            Cell { error, cancelled, trust, ..Cell::exact((value.to_bits() & digits).into()) }
        };
        for op in [FloatOp::Add, FloatOp::Sub, FloatOp::Mul, FloatOp::Fma].repeat(20_000) {
            let operands = [cell(), cell(), cell()];
            let quick = Rows::single(&operands, |rows| apply(op, Float::plain(32), rows));
            let slow = Rows::single(&operands, |rows| op.apply(Float::plain(32), rows));
            let is_close = (quick.error - slow.error).abs() <= slow.error / 256.0 + 1e-20;
            assert!(
                is_close && Cell { error: slow.error, ..quick } == slow,
                "{op:?} of {operands:?} gives {quick:?}, not {slow:?}"
            );
        }
    }
}
