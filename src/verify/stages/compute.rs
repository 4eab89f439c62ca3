//! One workgroup of a compute shader.

use spirv::{BuiltIn, ExecutionMode};

use super::word;
use crate::verify::interpreter::program::{Meaning, Program};
use crate::verify::interpreter::{Environment, Group, Stop};
use crate::verify::launch::Dispatch;
use crate::verify::random::Random;

const MAX_INVOCATIONS: u32 = 1024;

/// The first workgroup often has work of its own, and later ones often have none.
pub fn dispatch(random: &mut Random) -> Dispatch {
    let is_first = random.one_in(3);
    let limits = match random.below(10) {
        0 => [2000, 60, 4],
        1 | 2 => [12, 12, 4],
        _ => [3, 3, 2],
    };
    let workgroup_id = limits.map(|limit| if is_first { 0 } else { random.below(limit) });
    Dispatch { workgroup_id, workgroup_count: workgroup_id.map(|id| id + 1 + random.below(3)) }
}

/// The invocation that a lane runs where each quad is a square of 2 x 2.
fn index_in_squares(lane: u32, width: u32) -> u32 {
    let (square, across) = (lane / 4, width / 2);
    (square / across * 2 + lane / 2 % 2) * width + square % across * 2 + lane % 2
}

pub fn interpret(
    environment: &mut Environment,
    program: &Program,
    dispatch: Dispatch,
    wave_size: u32,
) -> Result<(), Stop> {
    let size = program.workgroup_size;
    let lanes = size.into_iter().fold(1, u32::saturating_mul);
    if !(1..=MAX_INVOCATIONS).contains(&lanes) {
        return Err(Stop::Unknown(format!("a workgroup of {lanes} invocations")));
    }
    let has_squares = program.has_mode(ExecutionMode::DerivativeGroupQuadsKHR);
    if has_squares && !(size[0] | size[1]).is_multiple_of(2) {
        return Err(Stop::Unknown("a workgroup that groups of 2 x 2 do not fill".to_owned()));
    }
    environment.run(program, Group::new(lanes as usize, wave_size), &|_, port, lane| {
        let Meaning::BuiltIn(builtin, axis @ 0..3) = port.meaning else { return None };
        let (axis, lane) = (axis as usize, lane as u32);
        let lane = if has_squares { index_in_squares(lane, size[0]) } else { lane };
        let local = [lane % size[0], lane / size[0] % size[1], lane / size[0] / size[1]][axis];
        word(match builtin {
            BuiltIn::LocalInvocationId => local,
            BuiltIn::LocalInvocationIndex => lane,
            BuiltIn::GlobalInvocationId => dispatch.workgroup_id[axis] * size[axis] + local,
            BuiltIn::WorkgroupId => dispatch.workgroup_id[axis],
            BuiltIn::NumWorkgroups => dispatch.workgroup_count[axis],
            BuiltIn::WorkgroupSize => size[axis],
            BuiltIn::DeviceIndex => 0,
            _ => return None,
        })
    })?;
    Ok(())
}
