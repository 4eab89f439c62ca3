//! LLVM's intrinsics name each operand, and `llc` knows which register it belongs in.

use super::bench::*;
use crate::isa::{Level, Op, Sampling};
use crate::verify::texture::*;

const LANES: u32 = 8;

/// LLVM's name, the shape, whether it has layers, and the coordinates that have derivatives.
const DIMENSIONS: [(&str, Shape, bool, u32); 6] = [
    ("1d", Shape::D1, false, 1),
    ("2d", Shape::D2, false, 2),
    ("3d", Shape::D3, false, 3),
    ("cube", Shape::Cube, true, 2),
    ("1darray", Shape::D1, true, 1),
    ("2darray", Shape::D2, true, 2),
];

// Which dword of a lane's input is which operand.
const OFFSET: u32 = 0;
const BIAS: u32 = 1;
const REFERENCE: u32 = 2;
const ALONG_X: u32 = 3;
const ALONG_Y: u32 = 6;
const POSITION: u32 = 9;
const SLICE: u32 = 12;
const LEVEL: u32 = 13;

fn bench(declared: ImageType) -> Bench {
    let mut bench = Bench::compute(LANES);
    bench.world.resources.iter_mut().for_each(|resource| resource.image_type = Some(declared));
    bench
}

fn operands(prefix: &str, dwords: impl IntoIterator<Item = u32>) -> String {
    dwords.into_iter().map(|dword| format!("{prefix}{dword}, ")).collect()
}

fn sampling_call(op: Op, sampling: Sampling, dimension: &str, arrayed: bool, axes: u32) -> String {
    let Sampling { gather, level, compare, offset, clamp } = sampling;
    let derivatives = if level == Level::Derivatives { axes } else { 0 };
    let floats = ((level == Level::Bias).then_some(BIAS).into_iter())
        .chain(compare.then_some(REFERENCE))
        .chain(ALONG_X..ALONG_X + derivatives)
        .chain(ALONG_Y..ALONG_Y + derivatives)
        .chain(POSITION..POSITION + axes)
        .chain(arrayed.then_some(SLICE))
        .chain((clamp || level == Level::Explicit).then_some(LEVEL));
    format!(
        "%r = call <4 x float> @llvm.amdgcn.{}.{dimension}(i32 {}, {}{}
            <8 x i32> %texture, <4 x i32> %sampler, i1 false, i32 0, i32 0)
         store <4 x float> %r, ptr addrspace(1) %out",
        op.name().replace('_', "."),
        if gather { if compare { 1 } else { 4 } } else { 15 },
        operands("i32 %i", offset.then_some(OFFSET)),
        operands("float %f", floats),
    )
}

fn lookup(bench: &Bench, sampling: Sampling, shape: Shape, axes: u32, lane: u32) -> Lookup {
    let float = |lane, dword| f32::from_bits(bench.input(lane, dword));
    let vector =
        |lane, first| [0, 1, 2].map(|n| if n < axes { float(lane, first + n) } else { 0.0 });
    let slice = |lane| float(lane, SLICE) as u32;
    let position = |lane| match (shape, vector(lane, POSITION)) {
        (Shape::Cube, [s, t, _]) => cube_point(slice(lane) % 8, s, t),
        (_, position) => position,
    };
    let explicit = |first| match (shape, vector(lane, first)) {
        (Shape::Cube, [s, t, _]) => cube_gradient(slice(lane) % 8, s, t),
        (_, gradient) => gradient,
    };
    let implicit =
        |step| [0, 1, 2].map(|n| position(lane / 4 * 4 + step)[n] - position(lane / 4 * 4)[n]);
    let optional = |present, dword| if present { float(lane, dword) } else { 0.0 };
    let offset =
        |n| if sampling.offset && n < axes { bench.input(lane, OFFSET) >> (8 * n) & 63 } else { 0 };
    Lookup {
        sampler: bench.id(TEXTURE),
        filter: match sampling {
            Sampling { gather: false, .. } => Filter::Sample,
            Sampling { compare, .. } => Filter::Gather(if compare { 0 } else { 2 }),
        },
        position: position(lane),
        layer: (if shape == Shape::Cube { slice(lane) / 8 } else { slice(lane) }) as i32,
        gradients: match sampling.level {
            Level::Derivatives => [ALONG_X, ALONG_Y].map(explicit),
            Level::Implicit | Level::Bias => [1, 2].map(implicit),
            Level::Explicit | Level::Zero => [[0.0; 3]; 2],
        },
        lod: optional(sampling.level == Level::Explicit, LEVEL),
        bias: optional(sampling.level == Level::Bias, BIAS),
        min_lod: optional(sampling.clamp, LEVEL),
        reference: sampling.compare.then(|| float(lane, REFERENCE)),
        offset: [0, 1, 2].map(|n| offset(n) as i32),
    }
}

#[test]
pub fn every_sampling_opcode_takes_its_operands_in_llvms_order() {
    for (dimension, shape, arrayed, axes) in DIMENSIONS {
        let mut bench = bench(ImageType { shape, arrayed, ..ImageType::default() });
        bench.fill(|lane, dword| match dword {
            OFFSET => noise(lane, dword),
            SLICE if shape == Shape::Cube => ((lane % 6 + lane / 2 * 8) as f32).to_bits(),
            SLICE => ((lane % 4) as f32).to_bits(),
            _ => 1f32.to_bits() | noise(lane, dword) >> 9,
        });
        let all = Op::ALL.iter().filter_map(|&op| Some((op, Sampling::of(op)?)));
        let ops: Vec<_> = all.filter(|(_, sampling)| !sampling.gather || axes == 2).collect();
        let call = |&(op, sampling)| sampling_call(op, sampling, dimension, arrayed, axes);
        let outcomes = bench.run_kernels("", &ops.iter().map(call).collect::<Vec<_>>());
        let image = bench.world.image(bench.id(TEXTURE));
        for ((op, sampling), outcome) in ops.into_iter().zip(outcomes) {
            for lane in 0..LANES {
                assert_eq!(
                    [0, 1, 2, 3].map(|channel| bench.output(&outcome, lane, channel)),
                    image.sample(&lookup(&bench, sampling, shape, axes, lane)).0.map(Some),
                    "{op:?} {dimension}, lane {lane}"
                );
            }
        }
    }
}

#[test]
pub fn loads_stores_and_atomics_reach_the_texel_that_llvm_names() {
    // The input's dwords 0 to 3 are x, y, the depth or layer, and the level or sample.
    let dimensions: [(_, _, &[u32]); 8] = [
        ("1d", Shape::D1, &[0]),
        ("2d", Shape::D2, &[0, 1]),
        ("3d", Shape::D3, &[0, 1, 2]),
        ("cube", Shape::Cube, &[0, 1, 2]),
        ("1darray", Shape::D1, &[0, 2]),
        ("2darray", Shape::D2, &[0, 1, 2]),
        ("2dmsaa", Shape::D2, &[0, 1, 3]),
        ("2darraymsaa", Shape::D2, &[0, 1, 2, 3]),
    ];
    for (dimension, shape, axes) in dimensions {
        let (arrayed, multisampled) = (dimension.contains("array"), dimension.contains("msaa"));
        let mut bench = bench(ImageType { shape, arrayed, multisampled, ..ImageType::default() });
        bench.fill(|lane, dword| if dword < 4 { lane + 3 * dword } else { noise(lane, dword) });
        let at = operands("i32 %i", axes.iter().copied());
        let (mip, level) = if multisampled { ("", "") } else { (".mip", "i32 %i3, ") };
        let end = "<8 x i32> %image, i32 0, i32 0)";
        let bodies = [
            format!(
                "%r = call <2 x float> @llvm.amdgcn.image.load{mip}.{dimension}(i32 10, {at}{level}{end}
                 store <2 x float> %r, ptr addrspace(1) %out"
            ),
            format!(
                "%data = load <4 x float>, ptr addrspace(1) %at4
                 call void @llvm.amdgcn.image.store{mip}.{dimension}(<4 x float> %data, i32 15, {at}{level}{end}"
            ),
            format!(
                "%old = call i32 @llvm.amdgcn.image.atomic.swap.{dimension}(i32 %i4, {at}{end}
                 %same = call i32 @llvm.amdgcn.image.atomic.cmpswap.{dimension}(i32 %i5, i32 %i4, {at}{end}
                 %r = call i32 @llvm.amdgcn.image.atomic.sub.{dimension}(i32 %old, {at}{end}
                 store i32 %r, ptr addrspace(1) %out"
            ),
        ];
        let [load, store, atomics] = &bench.run_kernels("", &bodies)[..] else { unreachable!() };
        let (world, image) = (&bench.world, bench.world.image(bench.id(STORAGE_IMAGE)));
        for lane in 0..LANES {
            let input = |dword| bench.input(lane, dword);
            let given = |axis| if axes.contains(&axis) { input(axis) } else { 0 };
            let texel = image.texel([0, 1, 2].map(given), input(3));
            let loaded = [0, 1].map(|dword| bench.output(load, lane, dword));
            assert_eq!(loaded, [4, 12].map(|byte| Some(world.word(texel + byte))), "{dimension}");
            let stored = [0, 4, 8, 12].map(|byte| store.writes.load(world, texel + byte, 4));
            assert_eq!(stored, [4, 5, 6, 7].map(|dword| Some(input(dword))), "{dimension}");

            let texel = image.texel([0, 1, 2].map(given), given(3));
            assert_eq!(bench.output(atomics, lane, 0), Some(input(5)), "{dimension}");
            let last = input(5).wrapping_sub(world.word(texel));
            assert_eq!(atomics.writes.load(world, texel, 4), Some(last), "{dimension}");
        }
    }
}

#[test]
pub fn queries_give_the_size_of_a_level_and_the_level_of_detail() {
    let mut bench = bench(ImageType { arrayed: true, ..ImageType::default() });
    bench.fill(
        |lane, dword| if dword == 0 { lane % 3 } else { 1f32.to_bits() | noise(lane, dword) >> 9 },
    );
    let image = bench.world.image(bench.id(TEXTURE));
    let size = |dmask| {
        format!(
            "%size = call float @llvm.amdgcn.image.getresinfo.2darray(i32 {dmask}, i32 %i0, <8 x i32> %texture, i32 0, i32 0)
             %r = bitcast float %size to i32"
        )
    };
    let level = "%level = call float @llvm.amdgcn.image.getlod.2d(i32 2, float %f9, float %f10,
            <8 x i32> %texture, <4 x i32> %sampler, i1 false, i32 0, i32 0)
        %r = bitcast float %level to i32";
    let expected_level = |lane| {
        let lookup = lookup(&bench, Sampling::default(), Shape::D2, 2, lane);
        image.sample(&Lookup { filter: Filter::QueryLod, ..lookup }).0[1]
    };
    bench.check_lanes(
        "",
        &[
            (&size(1), &|lane| image.extent[0] >> (lane % 3)),
            (&size(2), &|lane| image.extent[1] >> (lane % 3)),
            (&size(4), &|_| image.layers),
            (&size(8), &|_| image.levels),
            (level, &expected_level),
        ],
    );
}

#[test]
pub fn a_sample_is_found_through_fmask() {
    let bench = bench(ImageType { multisampled: true, ..ImageType::default() });
    let image = bench.world.image(bench.id(TEXTURE));
    let body = "%mask = call i32 @llvm.amdgcn.image.load.2d(i32 1, i32 %lane, i32 5, <8 x i32> %fmask, i32 0, i32 0)
        %fragment = call i32 @llvm.amdgcn.ubfe(i32 %mask, i32 12, i32 4)
        %r = call i32 @llvm.amdgcn.image.load.2dmsaa(i32 1, i32 %lane, i32 5, i32 %fragment, <8 x i32> %texture, i32 0, i32 0)";
    bench.check_lanes("", &[(body, &|lane| bench.world.word(image.texel([lane, 5, 0], 3)))]);
}

#[test]
pub fn a_texel_buffer_is_read_and_written_by_index() {
    let bench = bench(ImageType { shape: Shape::Buffer, ..ImageType::default() });
    let image = bench.world.image(bench.id(TEXEL_BUFFER));
    let body = "%to = add i32 %lane, 10
        %texel = call <4 x float> @llvm.amdgcn.struct.buffer.load.format(<4 x i32> %texels, i32 %lane, i32 0, i32 0, i32 0)
        call void @llvm.amdgcn.struct.buffer.store.format(<4 x float> %texel, <4 x i32> %texels, i32 %to, i32 0, i32 0, i32 0)";
    let outcome = &bench.run_kernels("", &[body])[0];
    for (lane, byte) in (0..LANES).flat_map(|lane| [0, 4, 8, 12].map(|byte| (lane, byte))) {
        let [from, to] = [lane, lane + 10].map(|index| image.texel([index, 0, 0], 0) + byte);
        assert_eq!(outcome.writes.load(&bench.world, to, 4), Some(bench.world.word(from)));
    }
}

#[test]
pub fn a_sparse_load_gives_its_code_after_its_channels() {
    let bench = bench(ImageType::default());
    let image = bench.world.image(bench.id(TEXTURE));
    let body = "%both = call {<2 x float>, i32} @llvm.amdgcn.image.load.2d.sl_v2f32i32s.i32(i32 10, i32 %lane, i32 3, <8 x i32> %texture, i32 1, i32 0)
        %channels = extractvalue {<2 x float>, i32} %both, 0
        %code = extractvalue {<2 x float>, i32} %both, 1
        store <2 x float> %channels, ptr addrspace(1) %out
        %next = getelementptr i32, ptr addrspace(1) %out, i32 2
        store i32 %code, ptr addrspace(1) %next";
    let outcome = &bench.run_kernels("", &[body])[0];
    for lane in 0..LANES {
        let (texel, world) = (image.texel([lane, 3, 0], 0), &bench.world);
        let expected =
            [world.word(texel + 4), world.word(texel + 12), texel_residency(world.seed, texel)];
        assert_eq!([0, 1, 2].map(|dword| bench.output(outcome, lane, dword)), expected.map(Some));
    }
}
