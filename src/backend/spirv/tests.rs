use std::fmt::Write;

use super::read;
use crate::backend::ir::{Op, for_each_inst};
use crate::backend::optimize::tests::{Listing, compute, optimized};
use crate::backend::{Error, Options};
use crate::corpus::testing;
use crate::pipeline::Pipeline;

/// What a compute shader stores, which has to fold to constants.
fn stored(body: &str) -> Vec<u32> {
    let pipeline = compute(body);
    let function = read(&pipeline.stages[0], &pipeline, &Options::default()).unwrap().function;
    let mut values = Vec::new();
    for_each_inst(&function.body, &mut |value| {
        if let Op::Store(_) = function[value].op {
            values.push(function.as_const(function.args(value)[2]).expect("a constant") as u32);
        }
    });
    values
}

fn error_of(pipeline: &Pipeline, settings: &[(&str, &str)]) -> Error {
    let mut options = Options::default();
    settings.iter().for_each(|(key, value)| options.set(key, value).unwrap());
    read(&pipeline.stages[0], pipeline, &options).map(drop).unwrap_err()
}

#[test]
fn the_formulas_are_as_precise_as_vulkan_asks() {
    type Function = (&'static str, fn(f32) -> f32);
    const FUNCTIONS: [Function; 9] = [
        ("asin(x)", f32::asin),
        ("acos(x)", f32::acos),
        ("atan(4 * x)", |x| (4.0 * x).atan()),
        ("atan(x, -0.4)", |x| x.atan2(-0.4)),
        ("tanh(90 * x)", |x| (90.0 * x).tanh()),
        ("sinh(x) + 2 * cosh(x)", |x| x.sinh() + 2.0 * x.cosh()),
        ("asinh(x) + atanh(x)", |x| x.asinh() + x.atanh()),
        ("sign(x) * smoothstep(-1, 3, x)", |x| x.signum() * (x + 1.0).powi(2) * (5.0 - x) / 32.0),
        ("inverse(mat3(x, 1, 0, 0, 2, 1, 1, 0, 3))[2][0]", |x| -2.0 / (6.0 * x + 1.0)),
    ];
    let (inputs, mut body) =
        ([-0.99, -0.7, -0.5, -0.3, -0.01, 0.1, 0.49, 0.51, 0.9], String::from("float x;"));
    for (x, (text, _)) in inputs.iter().flat_map(|x| FUNCTIONS.map(|function| (x, function))) {
        _ = write!(body, "x = {x}; r[0] = floatBitsToInt({text});");
    }
    let mut results = stored(&body).into_iter().map(f32::from_bits);
    for (&x, (text, exact)) in inputs.iter().flat_map(|x| FUNCTIONS.map(|function| (x, function))) {
        let (found, exact) = (results.next().unwrap(), exact(x));
        assert!(
            (found - exact).abs() <= exact.abs() / 4096.0,
            "{text} at {x}: {found}, not {exact}"
        );
    }
}

#[test]
fn signed_division_rounds_toward_zero_at_every_width() {
    let (mut body, mut expected) = (String::from("int x, y;"), Vec::new());
    for x in [i32::MIN + 1, -100, -7, -1, 0, 6, 127, i32::MAX] {
        for y in [-8, -3, 2, 3, 7, 8, 100] {
            _ = write!(body, "x = {x}; y = {y}; r[0] = x / y; r[0] = x % y;");
            body += "r[0] = int8_t(x) / int8_t(y); r[0] = int(int64_t(x) / int64_t(y));";
            let modulus = (x % y + y) % y;
            expected.extend(
                [x / y, modulus, (x as i8 / y as i8).into(), x / y].map(i32::cast_unsigned),
            );
        }
    }
    assert_eq!(stored(&body), expected);
}

#[test]
fn specialization_decides_branches_before_they_are_read() {
    let source = "#version 460
        layout(constant_id = 3) const int MODE = 0;
        layout(binding = 0) buffer Results { int r[]; };
        void main() { switch (MODE * 2) { case 0: r[0] = 1; case 2: r[8] = 2; break; default: barrier(); } }";
    let mut pipeline = testing::glsl(&[("comp", source)]);
    Listing::of(&pipeline, &[]).has(&[(2, "Store"), (0, "Barrier"), (0, "if ")]);
    pipeline.stages[0].specialization.push(crate::pipeline::Specialization {
        id: 3,
        value: 2,
        bytes: 4,
    });
    Listing::of(&pipeline, &[]).has(&[(0, "Store"), (1, "Barrier")]);
}

#[test]
fn what_feeds_an_invariant_output_is_exact() {
    let source = "#version 460
        layout(location = 0) in vec4 v;
        layout(location = 0) out float other;
        invariant gl_Position;
        void main() { gl_Position = vec4(v.x * v.y + v.z); other = v.x * v.w; }";
    Listing::of(&testing::glsl(&[("vert", source)]), &[]).has(&[(2, "exact"), (2, "FMul")]);
}

#[test]
fn a_buffer_that_nothing_writes_is_read_only() {
    Listing::of(&compute("tile[lane] = r[lane];"), &[]).has(&[(1, "read_only: true")]);
    Listing::of(&compute("r[0] = r[lane];"), &[]).has(&[(0, "read_only: true")]);
}

#[test]
fn an_atomic_load_is_plain_only_if_nothing_can_wait_for_a_change() {
    let load = "atomicLoad(r[0], gl_ScopeDevice, 0, 0)";
    for (body, plain) in [
        (format!("tile[0] = {load};"), 1),
        (format!("r[1] = {load};"), 0),
        (format!("while ({load} == 0) tile[0] = 1;"), 0),
        (format!("memoryBarrierBuffer(); tile[0] = {load};"), 0),
    ] {
        Listing::of(&compute(&body), &[]).has(&[(plain, "read_only: true")]);
    }
}

#[test]
fn features_that_are_left_out_are_named() {
    let source = "#version 460
        #extension GL_EXT_ray_query : require
        void main() { rayQueryEXT query; rayQueryProceedEXT(query); }";
    assert_eq!(
        error_of(&testing::glsl(&[("comp", source)]), &[]),
        Error::unsupported("ray queries")
    );
}

#[test]
fn a_feature_that_is_left_out_does_no_harm_where_it_is_not_reached() {
    let source = "#version 460
        #extension GL_EXT_ray_query : require
        layout(constant_id = 0) const bool TRACES = false;
        layout(binding = 0) buffer Results { int r; };
        layout(binding = 1) uniform accelerationStructureEXT scene;
        void trace() { rayQueryEXT query; rayQueryProceedEXT(query); }
        void main() { if (TRACES) trace(); r = 1; }";
    Listing::of(&testing::glsl(&[("comp", source)]), &[]).has(&[(1, "Store")]);
}

#[test]
fn floats_in_buffers_are_added_atomically_by_swapping() {
    let source = "#version 460
        #extension GL_EXT_shader_atomic_float : require
        layout(binding = 0) buffer Sums { float sum; };
        void main() { atomicAdd(sum, 2.0); }";
    Listing::of(&testing::glsl(&[("comp", source)]), &[]).has(&[(1, "loop"), (1, "CompareSwap")]);
}

#[test]
fn limits_are_named_and_can_be_raised() {
    let nested = compute(&format!("{} r[0] = 1;", "if (atomicAdd(r[1], 1) > 0)".repeat(20)));
    assert!(error_of(&nested, &[("limit.nesting", "19")]).to_string().contains("limit.nesting"));
    Listing::of(&nested, &["limit.nesting=21"]).has(&[(20, "if ")]);

    // Each function calls the one before it twice.
    let mut source = String::from("#version 460\nshared int x; void f0() { atomicAdd(x, 1); }");
    (1..40).for_each(|n| _ = write!(source, "void f{n}() {{ f{0}(); f{0}(); }}", n - 1));
    let doubling = testing::glsl(&[("comp", &(source + "void main() { f39(); }"))]);
    let error = error_of(&doubling, &[("limit.instructions", "20000")]);
    assert!(error.to_string().contains("limit.instructions"), "{error}");
}

#[test]
fn a_damaged_module_gives_valid_ir_or_an_error() {
    let rounds =
        std::env::var("SHADERDIFF_DAMAGE_ROUNDS").map_or(2000, |text| text.parse().unwrap());
    let mut pipelines = testing::builtin();
    pipelines.dedup_by(|a, b| a.1.stages[0].spirv == b.1.stages[0].spirv);
    pipelines.extend(testing::load_all(&["tests/stages".into(), "random:0..6".into()]));
    let mut options = Options::default();
    options.set("limit.instructions", "50000").unwrap();
    let (mut state, mut accepted, mut faults) = (1u64, 0, Vec::new());
    let mut pick = |limit: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % limit
    };
    for round in 0..rounds {
        let (name, pipeline) = &pipelines[pick(pipelines.len())];
        let mut stage = pipeline.stages[pick(pipeline.stages.len())].clone();
        for _ in 0..=pick(2) {
            let (at, words) = (5 + pick(stage.spirv.len() - 5), &mut stage.spirv);
            words[at] = match pick(6) {
                0 => [0, 1, 2, 8, 16, 64, 1 << 31, u32::MAX][pick(8)],
                1 => words[at] ^ 1 << pick(32),
                2 => pick(words[3] as usize) as u32,
                3 => words[at] & !0xffff | pick(400) as u32,
                _ => words[at].wrapping_add(pick(9) as u32).wrapping_sub(4),
            };
        }
        match std::panic::catch_unwind(|| optimized(&stage, pipeline, &options)) {
            Ok(Ok(_)) => accepted += 1,
            Ok(Err(Error::Invalid(_) | Error::Unsupported(_))) => {}
            Ok(Err(error)) => faults.push(format!("round {round} on {name}: {error}")),
            Err(_) => faults.push(format!("round {round} on {name} panicked")),
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
    assert!((rounds / 10..rounds * 9 / 10).contains(&accepted), "{accepted} were accepted");
}
