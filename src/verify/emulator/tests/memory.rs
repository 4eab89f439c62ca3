//! Buffers, global memory, scratch and LDS.

use super::bench::*;
use crate::isa::abi::SgprInput;
use crate::isa::tests::llvm;
use crate::pipeline::{GraphicsState, VertexBinding};
use crate::verify::launch::Output;

const LDS: &str = "@lds = addrspace(3) global [4096 x i32] poison, align 16";

fn bench(lanes: u32) -> Bench {
    let mut bench = Bench::compute(lanes);
    bench.abi.lds_bytes = 4 * 4096;
    bench.fill(noise);
    bench
}

fn bench_with_scratch() -> Bench {
    let mut bench = bench(8).with(&[SgprInput::ScratchOffset, SgprInput::RingTable]);
    // LLVM expects the base address, then the arguments, then the wave's offset.
    let rearrange = "s_load_dwordx2 s[8:9], s[6:7], 0
        s_waitcnt lgkmcnt(0)
        s_mov_b64 s[6:7], s[4:5]
        s_mov_b64 s[4:5], s[2:3]
        s_mov_b64 s[2:3], s[0:1]
        s_mov_b64 s[0:1], s[8:9]";
    bench.prologue = llvm::assemble(rearrange, 64).unwrap();
    bench.abi.scratch_bytes_per_lane = 1024;
    bench
}

#[test]
pub fn a_buffer_address_is_the_sum_of_its_offsets() {
    let load = |ty, widen| {
        format!(
            "%address = add i32 %offset, 8
             %value = call {ty} @llvm.amdgcn.raw.buffer.load(<4 x i32> %input_buffer, i32 %address, i32 4, i32 0)
             %r = {widen}"
        )
    };
    let scalar = "%first = call i32 @llvm.amdgcn.readlane(i32 %offset, i32 3)
        %all = call <8 x i32> @llvm.amdgcn.s.buffer.load(<4 x i32> %input_buffer, i32 %first, i32 0)
        %r = call i32 @llvm.vector.reduce.xor(<8 x i32> %all)";
    let store = "%data = load <3 x i32>, ptr addrspace(1) %in
        call void @llvm.amdgcn.raw.buffer.store(<3 x i32> %data, <4 x i32> %output_buffer, i32 %offset, i32 16, i32 0)
        call void @llvm.amdgcn.raw.buffer.store(i8 7, <4 x i32> %output_buffer, i32 %offset, i32 25, i32 0)
        %r = call i32 @llvm.amdgcn.raw.buffer.load(<4 x i32> %output_buffer, i32 %offset, i32 24, i32 0)";
    bench(8).check_lanes(
        "",
        &[
            (&load("i8", "zext i8 %value to i32"), &|lane| noise(lane, 3) & 0xff),
            (&load("i8", "sext i8 %value to i32"), &|lane| noise(lane, 3) as i8 as u32),
            (&load("i16", "zext i16 %value to i32"), &|lane| noise(lane, 3) & 0xffff),
            (&load("i16", "sext i16 %value to i32"), &|lane| noise(lane, 3) as i16 as u32),
            (&load("<4 x i32>", "extractelement <4 x i32> %value, i32 3"), &|lane| noise(lane, 6)),
            (scalar, &|_| (0..8).fold(0, |all, dword| all ^ noise(3, dword))),
            (store, &|lane| noise(lane, 2) & !0xff00 | 0x700),
        ],
    );
}

#[test]
pub fn past_its_end_a_buffer_reads_zero() {
    let mut bench = bench(8);
    bench.world.resources[INPUT as usize].size = Some(4 * 64);
    let body = "%r = call i32 @llvm.amdgcn.raw.buffer.load(<4 x i32> %input_buffer, i32 %offset, i32 0, i32 0)";
    bench.check_lanes("", &[(body, &|lane| if lane < 4 { noise(lane, 0) } else { 0 })]);
}

#[test]
pub fn parts_of_registers_are_loaded_and_stored() {
    for (space, memory) in [(1, "%outputs"), (3, "@lds"), (5, "%array")] {
        let bench = if space == 5 { bench_with_scratch() } else { bench(8) };
        type Expected<'a> = Box<dyn Fn(u32) -> u32 + 'a>;
        let mut cases: Vec<(String, Expected)> = Vec::new();
        for (bits, signed, from) in [(8, false, 0), (8, true, 16), (16, false, 16), (16, true, 0)] {
            let widen = if signed { "sext" } else { "zext" };
            let array = if space == 5 { "%array = alloca [128 x i32], addrspace(5)" } else { "" };
            let start = format!(
                "{array}
                 %place = getelementptr [16 x i32], ptr addrspace({space}) {memory}, i32 %lane, i32 4
                 %shifted = lshr i32 %i0, {from}
                 %part = trunc i32 %shifted to i{bits}
                 store volatile i{bits} %part, ptr addrspace({space}) %place
                 %back = load volatile i{bits}, ptr addrspace({space}) %place
                 %whole = {widen} i{bits} %back to i32"
            );
            let whole = move |lane| match noise(lane, 0) >> from << (32 - bits) {
                top if signed => (top as i32 >> (32 - bits)) as u32,
                top => top >> (32 - bits),
            };
            cases.push((format!("{start}\n%r = add i32 %whole, 0"), Box::new(whole)));
            for half in [0, 1] {
                let body = format!(
                    "{start}
                     %short = trunc i32 %whole to i16
                     %pair = bitcast i32 %i1 to <2 x i16>
                     %both = insertelement <2 x i16> %pair, i16 %short, i32 {half}
                     %r = bitcast <2 x i16> %both to i32"
                );
                let mask = 0xffff << (16 * half);
                let both = move |lane| noise(lane, 1) & !mask | whole(lane) << (16 * half) & mask;
                cases.push((body, Box::new(both)));
            }
        }
        let cases: Vec<_> = cases.iter().map(|(body, value)| (&body[..], &**value)).collect();
        bench.check_lanes(LDS, &cases);
    }
}

type Operation = fn(u64, u64, u32) -> u64;

fn signed(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

/// As `atomicrmw` and the buffer intrinsics name them.
const ATOMICS: [(&str, &str, Operation); 12] = [
    ("xchg", "swap", |_, data, _| data),
    ("add", "add", |old, data, _| old.wrapping_add(data)),
    ("sub", "sub", |old, data, _| old.wrapping_sub(data)),
    ("and", "and", |old, data, _| old & data),
    ("or", "or", |old, data, _| old | data),
    ("xor", "xor", |old, data, _| old ^ data),
    ("umin", "umin", |old, data, _| old.min(data)),
    ("umax", "umax", |old, data, _| old.max(data)),
    ("min", "smin", |old, data, bits| signed(old, bits).min(signed(data, bits)) as u64),
    ("max", "smax", |old, data, bits| signed(old, bits).max(signed(data, bits)) as u64),
    ("uinc_wrap", "inc", |old, data, _| if old >= data { 0 } else { old + 1 }),
    ("udec_wrap", "dec", |old, data, _| if old > data { data } else { old - 1 }),
];

#[test]
pub fn atomics_return_the_old_value_and_leave_the_new_one() {
    let bench = bench(8);
    let buffer = "<4 x i32> %output_buffer, i32 %offset, i32 16, i32 0)";
    // A compare-and-swap expects the old value in the odd lanes.
    let mut cases: Vec<(u32, String, Option<Operation>)> = vec![(
        1,
        format!(
            "%got = call T @llvm.amdgcn.raw.buffer.atomic.cmpswap(T %data, T %expected, {buffer}"
        ),
        None,
    )];
    for space in [1, 3] {
        let swap = "%pair = cmpxchg P %place, T %expected, T %data monotonic monotonic
            %got = extractvalue { T , i1 } %pair, 0";
        cases.push((space, swap.to_owned(), None));
    }
    for (name, intrinsic, operation) in ATOMICS {
        let code = format!("%got = atomicrmw {name} P %place, T %data monotonic");
        let call =
            format!("%got = call T @llvm.amdgcn.raw.buffer.atomic.{intrinsic}(T %data, {buffer}");
        cases.extend([
            (1, code.clone(), Some(operation)),
            (3, code, Some(operation)),
            (1, call, Some(operation)),
        ]);
    }
    for bits in [32, 64] {
        let body = |(space, code, _): &(u32, String, _)| {
            let memory = if *space == 3 { "@lds" } else { "%outputs" };
            let text = format!(
                "%place = getelementptr [16 x i32], P {memory}, i32 %lane, i32 4
                 %old = load T , ptr addrspace(1) %at0
                 %data = load T , ptr addrspace(1) %at2
                 %odd = trunc i32 %lane to i1
                 %expected = select i1 %odd, T %old, T 5
                 store volatile T %old, P %place
                 {code}
                 %new = load volatile T , P %place
                 store T %got, ptr addrspace(1) %out
                 %second = getelementptr i64, ptr addrspace(1) %out, i32 1
                 store T %new, ptr addrspace(1) %second"
            );
            text.replace("T ", &format!("i{bits} "))
                .replace("P ", &format!("ptr addrspace({space}) "))
        };
        let bodies: Vec<_> = cases.iter().map(body).collect();
        for ((_, code, operation), outcome) in cases.iter().zip(bench.run_kernels(LDS, &bodies)) {
            for lane in 0..8 {
                let mask = u64::MAX >> (64 - bits);
                let join =
                    |words: [u32; 2]| (u64::from(words[1]) << 32 | u64::from(words[0])) & mask;
                let [old, data] = [0, 2].map(|at| join([at, at + 1].map(|at| noise(lane, at))));
                let output = |at| bench.output(&outcome, lane, at).unwrap();
                let actual = [0, 2].map(|at| join([at, at + 1].map(output)));
                let swapped = if lane % 2 == 1 { data } else { old };
                let new = operation.map_or(swapped, |operation| operation(old, data, bits) & mask);
                assert_eq!(actual, [old, new], "i{bits}, lane {lane}: {code}");
            }
        }
    }
}

#[test]
pub fn float_atomics_compare_and_add_as_floats() {
    let mut bench = Bench::compute(8);
    bench.abi.lds_bytes = 4 * 4096;
    let value = |lane, dword| (noise(lane, dword) % 64) as f32 - 40.0;
    bench.fill(|lane, dword| value(lane, dword).to_bits());
    let body = |space, code: &str| {
        let memory = if space == 3 { "@lds" } else { "%outputs" };
        format!(
            "%place = getelementptr [16 x i32], ptr addrspace({space}) {memory}, i32 %lane, i32 4
             store volatile float %f0, ptr addrspace({space}) %place
             {code}
             %r = load volatile i32, ptr addrspace({space}) %place"
        )
    };
    let in_lds =
        |name| body(3, &format!("atomicrmw {name} ptr addrspace(3) %place, float %f1 monotonic"));
    let in_buffer = |name| {
        body(
            1,
            &format!(
                "call float @llvm.amdgcn.raw.buffer.atomic.{name}(float %f1, <4 x i32> %output_buffer, i32 %offset, i32 16, i32 0)"
            ),
        )
    };
    let least = |lane| value(lane, 0).min(value(lane, 1)).to_bits();
    let most = |lane| value(lane, 0).max(value(lane, 1)).to_bits();
    bench.check_lanes(
        LDS,
        &[
            (&in_lds("fadd"), &|lane| (value(lane, 0) + value(lane, 1)).to_bits()),
            (&in_lds("fmin"), &least),
            (&in_lds("fmax"), &most),
            (&in_buffer("fmin"), &least),
            (&in_buffer("fmax"), &most),
        ],
    );
}

#[test]
pub fn waves_exchange_values_through_lds() {
    // Each lane writes two values this far apart, and reads those of a lane of the other wave.
    let exchange = |ty: &str, align: u32, distance: u32| {
        format!(
            "%other = xor i32 %lane, 65
             %mine = getelementptr {ty}, ptr addrspace(3) @lds, i32 %lane
             %my_second = getelementptr {ty}, ptr addrspace(3) %mine, i32 {distance}
             %theirs = getelementptr {ty}, ptr addrspace(3) @lds, i32 %other
             %their_second = getelementptr {ty}, ptr addrspace(3) %theirs, i32 {distance}
             %a = load {ty}, ptr addrspace(1) %at0
             %b = load {ty}, ptr addrspace(1) %at4
             store {ty} %a, ptr addrspace(3) %mine, align {align}
             store {ty} %b, ptr addrspace(3) %my_second, align {align}
             fence syncscope(\"workgroup\") release
             call void @llvm.amdgcn.s.barrier()
             fence syncscope(\"workgroup\") acquire
             %c = load {ty}, ptr addrspace(3) %theirs, align {align}
             %d = load {ty}, ptr addrspace(3) %their_second, align {align}
             %difference = sub {ty} %c, %d
             store {ty} %difference, ptr addrspace(1) %out"
        )
    };
    let forms = [
        (1, 4, 130),
        (1, 4, 512),
        (2, 4, 130),
        (2, 8, 130),
        (2, 8, 512),
        (3, 16, 130),
        (4, 16, 130),
    ];
    let bodies = forms
        .map(|(dwords, align, distance)| exchange(&format!("<{dwords} x i32>"), align, distance));
    let bench = bench(128);
    for ((dwords, ..), outcome) in forms.into_iter().zip(bench.run_kernels(LDS, &bodies)) {
        for (lane, dword) in (0..128).flat_map(|lane| (0..dwords).map(move |dword| (lane, dword))) {
            let expected =
                bench.input(lane ^ 65, dword).wrapping_sub(bench.input(lane ^ 65, 4 + dword));
            assert_eq!(bench.output(&outcome, lane, dword), Some(expected));
        }
    }
}

#[test]
pub fn each_lane_has_scratch_of_its_own() {
    let body = "%array = alloca [100 x i32], addrspace(5)
        %all = load <16 x i32>, ptr addrspace(1) %in
        store volatile <16 x i32> %all, ptr addrspace(5) %array, align 4
        %index = and i32 %i0, 15
        %element = getelementptr inbounds i32, ptr addrspace(5) %array, i32 %index
        %r = load volatile i32, ptr addrspace(5) %element";
    bench_with_scratch().check_lanes("", &[(body, &|lane| noise(lane, noise(lane, 0) % 16))]);
}

/// s5 points to the descriptor of a vertex buffer with a stride of 40 bytes.
fn bench_with_vertices(lanes: u32) -> Bench {
    let mut bench = Bench::compute(lanes).with(&[SgprInput::VertexBuffers]);
    let binding = VertexBinding { binding: 2, stride: 40, instance_divisor: None };
    bench.pipeline.graphics =
        Some(GraphicsState { vertex_bindings: vec![binding], ..Default::default() });
    bench.abi.vertex_buffers = vec![2];
    bench
}

#[test]
pub fn a_typed_load_takes_an_index_and_an_offset() {
    const FORMAT_16_16_UINT: u32 = 27;
    let mut bench = bench_with_vertices(8);
    // The vertex buffers take the place of the set.
    bench.prologue = llvm::assemble("s_mov_b32 s4, s5", 64).unwrap();
    let load = |ty, integer, widen| {
        format!(
            "%within = and i32 %i0, 12
             %pair = call <2 x {ty}> @llvm.amdgcn.struct.tbuffer.load(<4 x i32> %input_buffer,
                 i32 %lane, i32 %within, i32 8, i32 {FORMAT_16_16_UINT}, i32 0)
             %second = extractelement <2 x {ty}> %pair, i32 1
             %bits = bitcast {ty} %second to {integer}
             %r = {widen} {integer} %bits to i32"
        )
    };
    let expected = |lane| {
        let offset = 40 * lane + (bench.input(lane, 0) & 12) + 8;
        bench.world.word(bench.world.vertex_buffer(2).address + u64::from(offset)) >> 16
    };
    bench.check_lanes(
        "",
        &[(&load("i32", "i32", "bitcast"), &expected), (&load("half", "i16", "zext"), &expected)],
    );
}

/// The assembler turns a format's name into its number, and the name says what the bits mean.
#[test]
pub fn vertex_formats_are_read_as_their_names_say() {
    const BYTES: [u8; 8] = [0x00, 0x3c, 0x80, 0xc1, 0xff, 0x7f, 0x33, 0x00];
    let integers = |values: [i32; 4]| values.map(|value| Output::Value(value as u32));
    let formats = [
        ("8_UINT", integers([0, 0, 0, 1])),
        ("8_8_USCALED", [0.0, 60.0, 0.0, 1.0].map(float)),
        ("8_8_8_8_UNORM", [0.0, 60.0, 128.0, 193.0].map(|n| float(n / 255.0))),
        ("8_8_8_8_SNORM", [0.0, 60.0 / 127.0, -1.0, -63.0 / 127.0].map(float)),
        ("8_8_8_8_SINT", integers([0, 60, -128, -63])),
        ("16_FLOAT", [1.0, 0.0, 0.0, 1.0].map(float)),
        ("16_16_FLOAT", [1.0, -2.75, 0.0, 1.0].map(float)),
        ("16_16_16_16_SSCALED", [15360.0, -16000.0, 32767.0, 51.0].map(float)),
        ("16_16_16_16_UINT", integers([0x3c00, 0xc180, 0x7fff, 0x33])),
        ("2_10_10_10_UINT", integers([0, 15, 24, 3])),
        ("2_10_10_10_SINT", integers([0, 15, 24, -1])),
        ("10_11_11_FLOAT", [2.0, 7.0 / 1048576.0, 608.0, 1.0].map(float)),
        ("32_SINT", integers([0xc180_3c00_u32 as i32, 0, 0, 1])),
        ("32_32_UINT", integers([0xc180_3c00_u32 as i32, 0x33_7fff, 0, 1])),
    ];
    let mut bench = bench_with_vertices(3);
    let address = bench.world.vertex_buffer(2).address + 2 * 40 + 12;
    bench.world.read_or_choose(address, 8, || u64::from_le_bytes(BYTES));
    for (name, expected) in formats {
        let code = format!(
            "s_mov_b32 s6, s5
             s_movk_i32 s7, 0x8000
             s_load_dwordx4 s[8:11], s[6:7], 0
             v_mov_b32 v1, 4
             s_waitcnt lgkmcnt(0)
             tbuffer_load_format_xyzw v[4:7], v[0:1], s[8:11], 0 format:[BUF_FMT_{name}] idxen offen offset:8
             v_lshlrev_b32 v0, 6, v0
             s_waitcnt vmcnt(0)
             global_store_dwordx4 v0, v[4:7], s[2:3]
             s_endpgm"
        );
        let outcome = bench.run_assembly(&code).unwrap();
        let actual =
            [0, 1, 2, 3].map(|dword| Output::Value(bench.output(&outcome, 2, dword).unwrap()));
        assert_eq!(actual, expected, "{name}");

        // What is stored in a format is loaded back from it.
        let (load, wait) =
            (code.lines().find(|it| it.contains("tbuffer")).unwrap(), "s_waitcnt vmcnt(0)");
        let [store, reload] = [load.replace("load", "store"), load.to_owned()]
            .map(|it| it.replace("offset:8", "offset:24"));
        let code = code.replace(load, &[load, wait, &store, &reload].join("\n"));
        let outcome = bench.run_assembly(&code).unwrap();
        let actual =
            [0, 1, 2, 3].map(|dword| Output::Value(bench.output(&outcome, 2, dword).unwrap()));
        assert_eq!(actual, expected, "{name}, stored");
    }
}
