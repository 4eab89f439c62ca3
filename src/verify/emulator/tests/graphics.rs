//! Interpolation, helper lanes and exports.

use half::f16;

use super::bench::*;
use crate::isa::Export;
use crate::verify::launch::{Outcome, Output};
use crate::verify::texture::Lookup;

const PIXELS: [u32; 6] = [0, 2, 3, 4, 5, 7];

/// `%x` and `%y` are the attribute's first two channels.
fn shade(bench: &Bench, body: &str) -> Outcome {
    let interpolate = |(channel, name)| {
        format!(
            "%{name}_part = call float @llvm.amdgcn.interp.p1(float %i, i32 {channel}, i32 0, i32 %mask)
             %{name} = call float @llvm.amdgcn.interp.p2(float %{name}_part, float %j, i32 {channel}, i32 0, i32 %mask)\n"
        )
    };
    let channels: String = (0..).zip(["x", "y"]).map(interpolate).collect();
    let shader = format!(
        "define amdgpu_ps void @f({ARGUMENTS}, i32 inreg %mask, <2 x float> %weights) #0 {{
            {DESCRIPTORS}
            %i = extractelement <2 x float> %weights, i32 0
            %j = extractelement <2 x float> %weights, i32 1
            {channels} {body}
            ret void }}"
    );
    bench.run(&bench.compile(&shader)[0]).unwrap()
}

fn interpolated(lane: u32, channel: usize) -> f32 {
    let ([i, j], [a, b, c]) =
        (barycentrics(lane), [0, 1, 2].map(|vertex| attribute(vertex, channel)));
    (1.0 - i - j) * a + i * b + j * c
}

#[test]
pub fn attributes_are_interpolated_and_exported_by_channel() {
    let body = "%flat = call float @llvm.amdgcn.interp.mov(i32 2, i32 3, i32 0, i32 %mask)
        %slope = call float @llvm.amdgcn.interp.mov(i32 1, i32 2, i32 0, i32 %mask)
        call void @llvm.amdgcn.exp(i32 0, i32 15, float %y, float %flat, float %x, float %slope, i1 false, i1 false)
        %low = call <2 x half> @llvm.amdgcn.cvt.pkrtz(float 0.5, float %x)
        %high = call <2 x half> @llvm.amdgcn.cvt.pkrtz(float %flat, float 8.0)
        call void @llvm.amdgcn.exp.compr(i32 1, i32 15, <2 x half> %low, <2 x half> %high, i1 true, i1 true)";
    let outcome = shade(&Bench::fragment(), body);
    let (flat, slope) = (attribute(0, 3), attribute(2, 2) - attribute(0, 2));
    let half = |value| Output::Value(f16::from_f32(value).to_bits().into());
    for lane in PIXELS {
        let [x, y] = [0, 1].map(|channel| interpolated(lane, channel));
        assert_eq!(outcome.exports[&0].lanes[lane as usize], [y, flat, x, slope].map(float));
        assert_eq!(outcome.exports[&1].lanes[lane as usize], [0.5, x, flat, 8.0].map(half));
    }
    assert_eq!(outcome.survivors, 0b1011_1101);
}

#[test]
pub fn a_demoted_lane_still_helps_its_quad() {
    let body = "%keep = fcmp one float %i, 0.25
        call void @llvm.amdgcn.wqm.demote(i1 %keep)
        %color = call float @llvm.amdgcn.image.sample.2d(i32 2, float %x, float %y,
            <8 x i32> %texture, <4 x i32> %sampler, i1 false, i32 0, i32 0)
        call void @llvm.amdgcn.raw.buffer.store(i32 1, <4 x i32> %output_buffer, i32 0, i32 0, i32 0)
        call void @llvm.amdgcn.exp(i32 0, i32 1, float %color, float poison, float poison, float poison, i1 true, i1 true)";
    for wave_size in [32, 64] {
        let mut bench = Bench::fragment();
        bench.abi.wave_size = wave_size;
        let outcome = shade(&bench, body);
        assert_eq!(outcome.survivors, 0b1010_1101);
        let position = |lane| [interpolated(lane, 0), interpolated(lane, 1), 0.0];
        for lane in PIXELS.into_iter().filter(|&lane| lane != 4) {
            let step = |to| [0, 1, 2].map(|n| position(lane & !3 | to)[n] - position(lane & !3)[n]);
            let (sampler, position, gradients) =
                (bench.id(TEXTURE), position(lane), [1, 2].map(step));
            let lookup = Lookup { sampler, position, gradients, ..Lookup::default() };
            let expected = Output::Value(bench.world.image(sampler).sample(&lookup).0[1]);
            assert_eq!(outcome.exports[&0].lanes[lane as usize][0], expected);
        }
    }
}

#[test]
pub fn an_ngg_shader_allocates_and_exports_its_triangle() {
    let shader = format!(
        "define amdgpu_gs void @f({ARGUMENTS}, i32 inreg %group, i32 inreg %wave, float %primitive, i32 %id) #0 {{
            call void @llvm.amdgcn.init.exec(i64 -1)
            %vertices = call i32 @llvm.amdgcn.ubfe(i32 %group, i32 12, i32 9)
            %primitives = call i32 @llvm.amdgcn.ubfe(i32 %group, i32 22, i32 9)
            %shifted = shl i32 %primitives, 12
            %request = or i32 %shifted, %vertices
            call void @llvm.amdgcn.s.sendmsg(i32 9, i32 %request)
            %low = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
            %lane = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %low)
            %primitive_lanes = call i32 @llvm.amdgcn.ubfe(i32 %wave, i32 8, i32 8)
            %is_primitive = icmp ult i32 %lane, %primitive_lanes
            br i1 %is_primitive, label %connect, label %next
         connect:
            call void @llvm.amdgcn.exp(i32 20, i32 1, float %primitive, float poison, float poison, float poison, i1 true, i1 false)
            br label %next
         next:
            %vertex_lanes = and i32 %wave, 255
            %is_vertex = icmp ult i32 %lane, %vertex_lanes
            br i1 %is_vertex, label %place, label %end
         place:
            %x = uitofp i32 %id to float
            call void @llvm.amdgcn.exp(i32 12, i32 15, float %x, float 2.0, float 0.0, float 1.0, i1 true, i1 false)
            call void @llvm.amdgcn.exp(i32 32, i32 4, float poison, float poison, float %x, float poison, i1 false, i1 false)
            br label %end
         end: ret void }}"
    );
    let bench = Bench::triangle();
    let Outcome { exports, vertices, primitives, .. } =
        bench.run(&bench.compile(&shader)[0]).unwrap();
    assert_eq!((vertices, primitives), (3, 1));
    assert_eq!(exports[&Export::PRIMITIVE].lanes[0][0], Output::Value(1 << 20 | 2));
    assert_eq!(exports[&Export::POSITION].lanes[1], [8.0, 2.0, 0.0, 1.0].map(float));
    let missing = Output::Missing;
    assert_eq!(exports[&Export::PARAMETER].lanes[2], [missing, missing, float(9.0), missing]);
}
